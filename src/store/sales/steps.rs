//! The `account_steps` table. It outlives pruning, since a claim may come long after its deposit.

use alloy::primitives::B256;
use rusqlite::{Connection, OptionalExtension, Params, Row};

use super::account::Step;
use super::balance::Balances;
use crate::store::transfer::{Position, PositionRange};
use crate::store::{Result, StoreError};

/// A replay holds this many steps in memory.
const STEPS_A_PAGE: u32 = 256;

pub fn insert(db: &Connection, step: &Step) -> Result<()> {
    let actions = serde_json::to_string(&step.actions).map_err(|_| StoreError::Damaged)?;
    let mut insert = db.prepare_cached("INSERT INTO account_steps VALUES (?, ?, ?, ?, NULL)")?;
    insert.execute((step.position, step.account.0, step.tx.0, actions))?;
    Ok(())
}

/// Gives the account of each step that it removed.
pub fn delete(db: &Connection, range: PositionRange) -> Result<Vec<B256>> {
    let sql = "DELETE FROM account_steps WHERE position >= ? AND position < ? RETURNING account";
    let mut delete = db.prepare_cached(sql)?;
    let accounts = delete.query_map((range.start, range.end), |row| row.get(0).map(B256::new))?;
    Ok(accounts.collect::<rusqlite::Result<_>>()?)
}

fn select(db: &Connection, rest: &str, params: impl Params) -> Result<Vec<Step>> {
    let read = |row: &Row| {
        let actions = serde_json::from_str(&row.get::<_, String>(3)?);
        Ok(Step {
            position: row.get(0)?,
            account: B256::new(row.get(1)?),
            tx: B256::new(row.get(2)?),
            actions: actions.map_err(|_| StoreError::Damaged)?,
        })
    };
    let sql = format!("SELECT position, account, tx, actions FROM account_steps {rest}");
    let mut select = db.prepare_cached(&sql)?;
    select.query_and_then(params, read)?.collect()
}

/// The account's next few steps from `start` on, ascending. Empty at the end.
pub fn page_from(db: &Connection, account: B256, start: Position) -> Result<Vec<Step>> {
    let rest = "WHERE account = ? AND position >= ? ORDER BY position LIMIT ?";
    select(db, rest, (account.0, start, STEPS_A_PAGE))
}

pub fn first_of(db: &Connection, account: B256) -> Result<Option<Step>> {
    Ok(select(
        db,
        "WHERE account = ? ORDER BY position LIMIT 1",
        [account.0],
    )?
    .pop())
}

pub fn last_of(db: &Connection, account: B256) -> Result<Option<Step>> {
    let rest = "WHERE account = ? ORDER BY position DESC LIMIT 1";
    Ok(select(db, rest, [account.0])?.pop())
}

/// The steps of all accounts in `range`.
pub fn within(db: &Connection, range: PositionRange) -> Result<Vec<Step>> {
    select(
        db,
        "WHERE position >= ? AND position < ?",
        (range.start, range.end),
    )
}

/// The account after `account`, in the order of their ids.
pub fn next_account(db: &Connection, account: B256) -> Result<Option<B256>> {
    let sql = "SELECT account FROM account_steps WHERE account > ? ORDER BY account LIMIT 1";
    let mut select = db.prepare_cached(sql)?;
    let next = select.query_row([account.0], |row| row.get(0).map(B256::new));
    Ok(next.optional()?)
}

/// The balances after the account's last step before `position`, if it has one.
pub fn balances_before(
    db: &Connection,
    account: B256,
    position: Position,
) -> Result<Option<Balances>> {
    let mut select = db.prepare_cached(
        "SELECT balances FROM account_steps WHERE account = ? AND position < ?
         ORDER BY position DESC LIMIT 1",
    )?;
    let packed = select.query_row((account.0, position), |row| row.get::<_, Vec<u8>>(0));
    packed
        .optional()?
        .map(|packed| Balances::unpack(&packed))
        .transpose()
}

/// Stores the balances after the step at `position`, and returns whether they changed.
pub fn save_balances(db: &Connection, position: Position, balances: &Balances) -> Result<bool> {
    let sql = "UPDATE account_steps SET balances = ?2 WHERE position = ?1 AND balances IS NOT ?2";
    Ok(db
        .prepare_cached(sql)?
        .execute((position, balances.pack()))?
        > 0)
}

pub fn transaction_at(db: &Connection, position: Position) -> Result<Option<B256>> {
    let mut select = db.prepare_cached("SELECT tx FROM account_steps WHERE position = ?")?;
    let tx = select.query_row([position], |row| row.get(0).map(B256::new));
    Ok(tx.optional()?)
}

/// Whether some step in `range` is of an account that was not opened there.
pub fn has_older_account(db: &Connection, range: PositionRange) -> Result<bool> {
    let sql = "SELECT 1 FROM account_steps WHERE position >= ? AND position < ? GROUP BY account
               HAVING min(position) IS NOT min(iif(instr(actions, '\"Open'), position, NULL))";
    Ok(db.prepare(sql)?.exists((range.start, range.end))?)
}
