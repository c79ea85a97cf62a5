//! The steps that bring an older file to today's `schema.sql`.
//!
//! To change a database, edit `schema.sql` and append the SQL that makes the same change to a
//! file of the version before. A database's version is one more than the number of its steps.
//! A step that has been released never changes. It runs inside a transaction, with foreign keys
//! off, so it may rebuild a table but must not commit.

/// The steps for `index.sqlite`. None may drop what would have to be downloaded again.
pub const INDEX: &[&str] = &[
    SCHEMES,
    SENDERS,
    SALES_BY_WALLET,
    NO_UNPROVEN,
    CHECKSUMS,
    SELLER_TABLES,
];

/// The steps for `reports.sqlite`.
pub const REPORTS: &[&str] = &[
    MONITORS_AND_EVENTS,
    PAYMENTS,
    PRIVATE_REPORTS,
    DIGESTS_MADE_ELSEWHERE,
    REFUSED_EVENTS,
    MARKET_DAYS,
];

/// The steps for `directory.sqlite`.
pub const DIRECTORY: &[&str] = &[PRIVATE_QUERIES, A_LISTING_FOR_EACH_OPERATION, BACKING];

/// The tables start empty, so the indexer reads the schemes' logs of every stored block.
const SCHEMES: &str = "
    CREATE TABLE scheme_ranges (
        from_block INTEGER PRIMARY KEY,
        to_block   INTEGER NOT NULL
    );
    CREATE TABLE contracts (
        id   INTEGER PRIMARY KEY CHECK (id = 1),
        list TEXT NOT NULL
    );
    CREATE TABLE markers (
        position INTEGER PRIMARY KEY,
        tx       BLOB NOT NULL,
        contract BLOB NOT NULL,
        notice   TEXT NOT NULL
    );
    CREATE TABLE sales (
        to_block   INTEGER PRIMARY KEY,
        from_block INTEGER NOT NULL,
        packed     BLOB NOT NULL
    );
    CREATE TABLE routes (
        position INTEGER PRIMARY KEY,
        buyer    INTEGER NOT NULL,
        seller   INTEGER NOT NULL,
        router   INTEGER NOT NULL,
        packed   BLOB NOT NULL
    );
    CREATE INDEX routes_by_buyer ON routes (position >> 43, buyer);
    CREATE INDEX routes_by_seller ON routes (position >> 43, seller);
    CREATE INDEX routes_by_router ON routes (position >> 43, router);
    CREATE TABLE amendments (
        position  INTEGER NOT NULL,
        source    INTEGER NOT NULL,
        part      INTEGER NOT NULL,
        sender    INTEGER NOT NULL,
        recipient INTEGER NOT NULL,
        origin    INTEGER,
        packed    BLOB NOT NULL,
        PRIMARY KEY (position, source, part)
    ) WITHOUT ROWID;
    CREATE INDEX amendments_by_sender ON amendments (sender, position);
    CREATE INDEX amendments_by_recipient ON amendments (recipient, position);
    CREATE INDEX amendments_by_origin ON amendments (origin, position) WHERE origin IS NOT NULL;
    CREATE TABLE account_steps (
        position INTEGER PRIMARY KEY,
        account  BLOB NOT NULL,
        tx       BLOB NOT NULL,
        actions  TEXT NOT NULL
    );
    CREATE INDEX account_steps_by_account ON account_steps (account);
";

const SENDERS: &str = "
    CREATE TABLE senders (
        tx     BLOB PRIMARY KEY,
        sender BLOB,
        day    INTEGER NOT NULL
    ) WITHOUT ROWID;
    CREATE INDEX senders_by_day ON senders (day);
";

/// Removes private data. A report could keep a monitored URL listed, with its query string, after
/// the monitor was gone, or supply a description that echoed its query or body. The next probe
/// fetches a clean description.
const PRIVATE_QUERIES: &str = "
    DELETE FROM origins
    WHERE origin = 'report' AND listing IN (SELECT id FROM listings WHERE instr(url, '?'));
    DELETE FROM listed_reports WHERE listing IN (SELECT id FROM listings WHERE instr(url, '?'));
    DELETE FROM listings WHERE id NOT IN (SELECT listing FROM origins);
    DELETE FROM changes WHERE listing NOT IN (SELECT id FROM listings);
    UPDATE listings SET description = '', is_described_by_list = 0
    WHERE is_described_by_list
    AND id NOT IN (SELECT listing FROM origins WHERE origin NOT IN ('report', 'monitor'));
";

/// `store::sales::upgrade` then fills the new tables from the stored blocks.
const SALES_BY_WALLET: &str = "
    DROP TABLE routes;
    ALTER TABLE account_steps ADD COLUMN balances BLOB;
    ALTER TABLE amendments ADD COLUMN edition INTEGER;
    ALTER TABLE amendments ADD COLUMN refunded INTEGER;
    CREATE INDEX amendments_by_payer ON amendments (sender, position) WHERE source > 0;
    CREATE INDEX amendments_by_receiver ON amendments (recipient, position) WHERE source > 0;
    CREATE INDEX amendments_by_step ON amendments (position >> 24, source) WHERE source > 0;
    CREATE INDEX amendments_by_refunded ON amendments (refunded, position) WHERE refunded IS NOT NULL;
    CREATE TABLE sale_spans (
        from_block INTEGER PRIMARY KEY,
        to_block   INTEGER NOT NULL,
        segment    INTEGER NOT NULL,
        transfers  INTEGER NOT NULL,
        whole      INTEGER NOT NULL
    );
    CREATE TABLE ambiguous_shares (
        position      INTEGER NOT NULL,
        if_fee_wallet INTEGER NOT NULL,
        buyer         INTEGER,
        recipient     INTEGER NOT NULL,
        suspect       INTEGER NOT NULL,
        router        INTEGER,
        flat_units    INTEGER,
        shop          INTEGER,
        tx            BLOB NOT NULL,
        packed        BLOB NOT NULL,
        part          INTEGER NOT NULL,
        PRIMARY KEY (position, if_fee_wallet, part)
    ) WITHOUT ROWID;
    CREATE INDEX ambiguous_by_buyer ON ambiguous_shares (buyer, position) WHERE buyer IS NOT NULL;
    CREATE INDEX ambiguous_by_recipient ON ambiguous_shares (recipient, position);
    CREATE INDEX ambiguous_by_suspect ON ambiguous_shares (suspect, router, flat_units, shop);
    CREATE INDEX ambiguous_by_shop ON ambiguous_shares (shop, router, suspect);
    CREATE TABLE older_channels (
        account  BLOB PRIMARY KEY,
        identity TEXT,
        asked_at INTEGER NOT NULL
    ) WITHOUT ROWID;
    CREATE INDEX older_channels_unknown ON older_channels (asked_at) WHERE identity IS NULL;
    CREATE TABLE outdated_sales (
        from_block INTEGER PRIMARY KEY,
        to_block   INTEGER NOT NULL
    );
    INSERT INTO outdated_sales SELECT * FROM scheme_ranges;
    INSERT INTO counters SELECT 'sales_outdated', 1
    WHERE EXISTS (SELECT 1 FROM scheme_ranges) OR EXISTS (SELECT 1 FROM account_steps);
";

/// Release 0.1.0 stored some blocks as empty without proof. The spans that hold them now count as
/// unread, so the indexer reads them again. Their transfers stay until then.
const NO_UNPROVEN: &str = "
    UPDATE spans SET whole = 0 WHERE EXISTS (
        SELECT 1 FROM unproven
        WHERE unproven.from_block <= spans.to_block AND unproven.to_block >= spans.from_block
    );
    DELETE FROM watched WHERE EXISTS (
        SELECT 1 FROM unproven
        WHERE unproven.from_block <= watched.to_block AND unproven.to_block >= watched.from_block
    );
    DROP TABLE unproven;
";

const MONITORS_AND_EVENTS: &str = "
CREATE TABLE monitors (
    url   TEXT PRIMARY KEY,
    watch TEXT NOT NULL
) WITHOUT ROWID;
CREATE TABLE events (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid    TEXT NOT NULL,
    url     TEXT NOT NULL,
    at      INTEGER NOT NULL,
    change  TEXT NOT NULL,
    is_owed INTEGER NOT NULL
);
CREATE INDEX events_by_url ON events (url, id);
CREATE INDEX events_owed ON events (id) WHERE is_owed;
";

const PAYMENTS: &str = "
CREATE TABLE payments (
    id            INTEGER PRIMARY KEY,
    at            INTEGER NOT NULL,
    agent         TEXT NOT NULL,
    host          TEXT NOT NULL,
    url           TEXT NOT NULL,
    operation     TEXT NOT NULL,
    decision      TEXT NOT NULL,
    reasons       TEXT NOT NULL,
    outcome       TEXT,
    held_at       INTEGER,
    terms         TEXT,
    network       TEXT,
    pay_to        TEXT,
    units         TEXT,
    usdc_units    INTEGER,
    counted_units INTEGER,
    ceiling_units INTEGER,
    payer         TEXT,
    is_base_usdc  INTEGER NOT NULL,
    is_deposit    INTEGER NOT NULL,
    block         INTEGER,
    tx            TEXT
);
CREATE INDEX unpaid_by_host ON payments (agent, host) WHERE held_at IS NULL;
CREATE INDEX paid_by_host ON payments (agent, host) WHERE held_at IS NOT NULL;
CREATE INDEX paid_by_url ON payments (agent, url, operation) WHERE held_at IS NOT NULL;
CREATE INDEX paid_by_price ON payments (agent, url, operation, usdc_units, held_at DESC) WHERE held_at IS NOT NULL;
CREATE TABLE allowances (
    agent         TEXT NOT NULL,
    host          TEXT NOT NULL,
    terms         TEXT NOT NULL,
    code          TEXT NOT NULL,
    units         TEXT NOT NULL,
    counted_units INTEGER,
    at            INTEGER NOT NULL,
    PRIMARY KEY (agent, host, terms, code)
) WITHOUT ROWID;
";

/// SQL cannot decode a report to see if its request is private, so every report gets a link secret.
const PRIVATE_REPORTS: &str = "
    ALTER TABLE reports ADD COLUMN link_secret BLOB;
    UPDATE reports SET link_secret = randomblob(16);
";

const DIGESTS_MADE_ELSEWHERE: &str = "
    ALTER TABLE digests ADD COLUMN added_at INTEGER;
    CREATE INDEX own_digests_by_date ON digests (date) WHERE added_at IS NULL;
    CREATE TABLE source_days (
        source   TEXT NOT NULL,
        date     TEXT NOT NULL,
        tried_at INTEGER NOT NULL,
        read_at  INTEGER,
        problem  TEXT,
        PRIMARY KEY (source, date)
    ) WITHOUT ROWID;
";

const REFUSED_EVENTS: &str = "
    ALTER TABLE events ADD COLUMN refused_with INTEGER;
    CREATE INDEX events_set_aside ON events (id) WHERE refused_with IS NOT NULL;
";

/// Moves a listing's `proof` into `ways`, and its `failure` into `look`. The directory then ranks
/// and indexes each listing again.
const A_LISTING_FOR_EACH_OPERATION: &str = "
    CREATE TABLE old_listings AS SELECT * FROM listings;
    DROP TABLE listings;
    DROP TABLE words;
    CREATE TABLE listings (
        id                   INTEGER PRIMARY KEY,
        url                  TEXT NOT NULL,
        url_hash             INTEGER NOT NULL DEFAULT 0,
        tool                 TEXT NOT NULL DEFAULT '',
        host                 TEXT NOT NULL,
        slot                 INTEGER,
        is_misfiled          INTEGER NOT NULL DEFAULT 0,
        pay_to               TEXT,
        payee                TEXT,
        declared_method      TEXT,
        method               TEXT,
        seen_at              INTEGER,
        due                  INTEGER,
        probes               INTEGER NOT NULL DEFAULT 0,
        answers              INTEGER NOT NULL DEFAULT 0,
        first_probed_at      INTEGER,
        probed_at            INTEGER,
        looked_at            INTEGER,
        look                 TEXT NOT NULL DEFAULT 'null',
        is_described_by_list INTEGER NOT NULL DEFAULT 0,
        description          TEXT NOT NULL DEFAULT '',
        keywords             TEXT NOT NULL DEFAULT '',
        ways                 TEXT NOT NULL DEFAULT '[]',
        watch                TEXT NOT NULL DEFAULT '{}'
    );
    INSERT INTO listings (
        id, url, host, method, seen_at, due, probes, answers, first_probed_at, probed_at,
        is_described_by_list, description, keywords, watch, looked_at, look, ways
    )
    SELECT
        id, url, host, method, seen_at, coalesce(due, 0), probes, answers, first_probed_at, probed_at,
        is_described_by_list, description, keywords, watch,
        nullif(max(coalesce(probed_at, 0), coalesce(seen_at, 0)), 0),
        CASE
            WHEN failure IS NOT NULL THEN json_object('outcome', 'failed', 'text', failure)
            WHEN seen_at >= coalesce(probed_at, 0)
                THEN json_object('outcome', 'price', 'text', 'it named its price')
            WHEN probed_at IS NOT NULL
                THEN json_object('outcome', 'no_price', 'text', 'it answered, but named no price')
            ELSE 'null'
        END,
        (SELECT json_group_array(json_set(value, '$.proof', CASE (value ->> 'pay_to' = pay_to) * proof
            WHEN 1 THEN 'host_only' WHEN 2 THEN 'identity' WHEN 3 THEN 'signed_offer' ELSE 'none'
        END)) FROM json_each(ways))
    FROM old_listings;
    DROP TABLE old_listings;
    CREATE INDEX listings_by_url ON listings (url_hash, tool);
    CREATE INDEX listings_by_host ON listings (host, due);
    CREATE INDEX listings_misfiled ON listings (id) WHERE is_misfiled;
    CREATE TRIGGER listing_added AFTER INSERT ON listings BEGIN
        UPDATE counters SET value = value + 1 WHERE name = 'listings';
    END;
    CREATE TRIGGER listing_removed AFTER DELETE ON listings BEGIN
        UPDATE counters SET value = value - 1 WHERE name = 'listings';
    END;
    CREATE TABLE listing_payees (
        pay_to  TEXT NOT NULL,
        proof   INTEGER NOT NULL,
        listing INTEGER NOT NULL REFERENCES listings,
        PRIMARY KEY (pay_to, proof, listing)
    ) WITHOUT ROWID;
    CREATE INDEX listing_payees_by_listing ON listing_payees (listing);
    CREATE TABLE cards (
        slot        INTEGER PRIMARY KEY,
        listing     INTEGER,
        version     INTEGER NOT NULL,
        place       INTEGER NOT NULL,
        host_hash   INTEGER NOT NULL,
        pay_to_hash INTEGER NOT NULL,
        terms       TEXT NOT NULL
    );
    CREATE INDEX cards_by_version ON cards (version, place, host_hash, pay_to_hash);
    CREATE INDEX cards_vacant ON cards (slot) WHERE listing IS NULL;
    CREATE TABLE postings (
        shard INTEGER NOT NULL,
        term  TEXT NOT NULL,
        slots BLOB NOT NULL,
        PRIMARY KEY (shard, term)
    ) WITHOUT ROWID;
    ALTER TABLE payees ADD COLUMN window_seconds INTEGER;
    REPLACE INTO counters VALUES ('is_outdated', 1), ('index_version', 0);
";

/// Listings now rank by backing, so each is indexed again and each payee is judged again.
const BACKING: &str = "
    ALTER TABLE payees ADD COLUMN seen_customers INTEGER;
    ALTER TABLE payees ADD COLUMN backing_units INTEGER;
    UPDATE payees SET turn_at = 0;
    UPDATE listings SET is_misfiled = 1;
";

/// Existing rows get no checksum, as that would rewrite the whole file. The filter is rebuilt.
const CHECKSUMS: &str = "
    ALTER TABLE pages ADD COLUMN checksum INTEGER;
    ALTER TABLE blocks ADD COLUMN checksum INTEGER;
    ALTER TABLE sales ADD COLUMN checksum INTEGER;
    DELETE FROM address_filter;
    ALTER TABLE address_filter ADD COLUMN checksum INTEGER;
";

/// The new tables start empty, and the daemon fills them.
const SELLER_TABLES: &str = "
    CREATE TABLE payee_senders (
        payee  BLOB NOT NULL,
        sender BLOB NOT NULL,
        day    INTEGER NOT NULL,
        PRIMARY KEY (payee, sender)
    ) WITHOUT ROWID;
    CREATE TABLE replacements (
        version    INTEGER PRIMARY KEY,
        from_block INTEGER NOT NULL
    );
    CREATE TABLE seller_tables (
        id             INTEGER PRIMARY KEY,
        window_seconds INTEGER,
        header         TEXT NOT NULL,
        totals         TEXT NOT NULL
    );
    CREATE TABLE sellers (
        table_id            INTEGER NOT NULL,
        wallet              INTEGER NOT NULL,
        address             BLOB NOT NULL,
        is_ranked           INTEGER NOT NULL,
        is_confirmed        INTEGER NOT NULL,
        is_fee_wallet       INTEGER NOT NULL,
        verdict             TEXT NOT NULL,
        is_whole            INTEGER NOT NULL,
        is_funding_unread   INTEGER NOT NULL,
        backing_usdc        INTEGER,
        backing_units       BLOB,
        seen_customers      INTEGER,
        customers           INTEGER,
        returning_customers INTEGER,
        buyers              INTEGER,
        payments            INTEGER,
        units               BLOB,
        own_units           BLOB,
        payments_to_read    TEXT,
        PRIMARY KEY (table_id, wallet)
    ) WITHOUT ROWID;
    CREATE INDEX sellers_by_backing ON sellers (
        table_id, backing_usdc DESC, seen_customers DESC, customers DESC, is_fee_wallet,
        payments DESC, units DESC, address
    ) WHERE is_ranked;
";

const MARKET_DAYS: &str = "
    CREATE TABLE market_days (
        day    INTEGER PRIMARY KEY,
        totals TEXT NOT NULL
    );
";
