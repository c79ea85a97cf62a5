-- The schema of each SQLite file in data_dir. The binary runs the section that
-- starts with a file's name when it makes that file, and keeps the schema's
-- version in PRAGMA user_version. docs/storage.md explains the packed columns.
-- Every change here needs a step in src/db/migrations.rs.

-- database: directory
-- Listings, and what probes saw of them. It fills again if it is deleted. Times are in ms.

-- 'listings' counts that table's rows; 'last_report' is the last report that was read;
-- 'is_outdated' is 1 after a migration, until every listing has been indexed again;
-- 'index_version' rises with each change to the cards table.
CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) WITHOUT ROWID;
INSERT INTO counters VALUES ('listings', 0), ('last_report', 0), ('is_outdated', 0), ('index_version', 0);

-- One for each method of a URL, and for each MCP tool. ways (to pay), look (the last) and
-- watch (what is remembered between probes) are JSON. pay_to is the weakest payee, and payee
-- the same if the index's figures apply to it. due is the next probe, or NULL if it is never
-- probed. slot is that of its card. url_hash is indexed in place of url, which can be long.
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
CREATE INDEX listings_by_url ON listings (url_hash, tool);
CREATE INDEX listings_by_host ON listings (host, due);
CREATE INDEX listings_misfiled ON listings (id) WHERE is_misfiled;
CREATE TRIGGER listing_added AFTER INSERT ON listings BEGIN
    UPDATE counters SET value = value + 1 WHERE name = 'listings';
END;
CREATE TRIGGER listing_removed AFTER DELETE ON listings BEGIN
    UPDATE counters SET value = value - 1 WHERE name = 'listings';
END;

-- Each address that a client might pay at a listing, and how well the host has proven it.
CREATE TABLE listing_payees (
    pay_to  TEXT NOT NULL,
    proof   INTEGER NOT NULL,
    listing INTEGER NOT NULL REFERENCES listings,
    PRIMARY KEY (pay_to, proof, listing)
) WITHOUT ROWID;
CREATE INDEX listing_payees_by_listing ON listing_payees (listing);

-- What each listing is found and ranked by. place is its rank, terms are its words and filters
-- with spaces between them, and version is the 'index_version' of its last change. listing is
-- NULL while the slot is vacant.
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

-- The slots that have each term, among the 2,048 of one shard: a bitmap of 256 bytes or, if that
-- is shorter, each slot's offset in two bytes.
CREATE TABLE postings (
    shard INTEGER NOT NULL,
    term  TEXT NOT NULL,
    slots BLOB NOT NULL,
    PRIMARY KEY (shard, term)
) WITHOUT ROWID;

-- Who names a listing: 'monitor', 'report', or the hash of a list's URL. misses counts
-- the whole walks in a row that lacked it.
CREATE TABLE origins (
    origin   TEXT NOT NULL,
    listing  INTEGER NOT NULL REFERENCES listings,
    named_at INTEGER NOT NULL,
    misses   INTEGER NOT NULL,
    PRIMARY KEY (origin, listing)
) WITHOUT ROWID;
CREATE INDEX origins_by_listing ON origins (listing);

-- The last walk of each list.
CREATE TABLE walks (
    origin     TEXT PRIMARY KEY,
    walked_at  INTEGER,
    items      INTEGER NOT NULL,
    skipped    INTEGER NOT NULL,
    problem    TEXT,
    has_failed INTEGER NOT NULL
) WITHOUT ROWID;

-- When each host is next probed. first_due is the earliest due of its listings.
CREATE TABLE hosts (
    host        TEXT PRIMARY KEY,
    rests_until INTEGER NOT NULL,
    first_due   INTEGER,
    due         INTEGER AS (max(rests_until, first_due))
) WITHOUT ROWID;
CREATE INDEX hosts_by_due ON hosts (due);

-- What the index last said of each payee. turn_at is when it was last asked.
CREATE TABLE payees (
    payee      TEXT PRIMARY KEY,
    verdict    TEXT NOT NULL DEFAULT 'incomplete',
    customers  INTEGER,
    verdict_at INTEGER,
    turn_at    INTEGER NOT NULL DEFAULT 0,
    window_seconds INTEGER,
    seen_customers INTEGER,
    backing_units  INTEGER
) WITHOUT ROWID;
CREATE INDEX payees_by_turn ON payees (turn_at);

-- A listing's latest changes, as JSON, and its latest reports.
CREATE TABLE changes (
    id      INTEGER PRIMARY KEY,
    listing INTEGER NOT NULL REFERENCES listings ON DELETE CASCADE,
    at      INTEGER NOT NULL,
    change  TEXT NOT NULL
);
CREATE INDEX changes_by_listing ON changes (listing);
CREATE TABLE listed_reports (
    listing INTEGER NOT NULL REFERENCES listings ON DELETE CASCADE,
    digest  TEXT NOT NULL,
    at      INTEGER NOT NULL,
    overall TEXT NOT NULL,
    PRIMARY KEY (listing, digest)
) WITHOUT ROWID;

-- database: index
-- USDC transfers on Base. All of it can be fetched again. A `checksum` is the CRC-32
-- of the column before it, and NULL in rows from before release 0.3.0.

-- Counters: 'version' rises with every commit; 'first_block' is set if the chain
-- starts inside the span that was asked for; 'dropped' counts transfers removed
-- since unused addresses were last swept.
CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) WITHOUT ROWID;

-- Each address is stored once; everything else names it by id.
CREATE TABLE addresses (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    address BLOB NOT NULL
);

-- The way back, for ids up to the counter 'listed'. Its inserts are scattered, so a
-- backfill makes them in large batches, and later ids are found by a short scan.
-- Rows start as recent, and join the rest when their first byte has its turn.
CREATE TABLE address_ids (
    recent  INTEGER NOT NULL,
    address BLOB NOT NULL,
    id      INTEGER NOT NULL,
    PRIMARY KEY (recent, address)
) WITHOUT ROWID;

-- A Bloom filter of the addresses up to last_id. Without a row, it is made again.
CREATE TABLE address_filter (
    id       INTEGER PRIMARY KEY CHECK (id = 1),
    last_id  INTEGER NOT NULL,
    bits     BLOB NOT NULL,
    checksum INTEGER
);

-- Every transfer in chain order, a few blocks to a row: block hash, then log
-- index, transaction hash, sender, recipient, value and whether it was authorized.
CREATE TABLE blocks (
    to_block   INTEGER PRIMARY KEY,
    from_block INTEGER NOT NULL,
    transfers  INTEGER NOT NULL,
    packed     BLOB NOT NULL,
    checksum   INTEGER
);

-- The time of every block that was read, as runs of a steady pace:
-- time + (block - from_block + phase) / step_blocks * step_seconds.
CREATE TABLE clock (
    from_block   INTEGER PRIMARY KEY,
    to_block     INTEGER NOT NULL,
    time         INTEGER NOT NULL,
    step_blocks  INTEGER NOT NULL,
    step_seconds INTEGER NOT NULL,
    phase        INTEGER NOT NULL
);
CREATE INDEX clock_by_time ON clock (time);

-- A segment is the transfers of adjacent blocks, sorted by address. It is written
-- once, and later merged with its neighbours into a larger one. member_bytes is
-- the size of its sets of senders and recipients.
CREATE TABLE segments (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    member_bytes INTEGER NOT NULL DEFAULT 0
);

-- A segment's bytes. The key is (segment << 34) | (part << 32) | number.
CREATE TABLE pages (
    key      INTEGER PRIMARY KEY,
    packed   BLOB NOT NULL,
    checksum INTEGER
);

-- Coverage: the blocks that were read, and the segment that answers for them.
-- Spans never overlap. A reorg or pruning trims them and leaves segments as they are.
-- A span is whole if it has every address's transfers.
CREATE TABLE spans (
    from_block INTEGER PRIMARY KEY,
    to_block   INTEGER NOT NULL,
    segment    INTEGER NOT NULL,
    transfers  INTEGER NOT NULL,
    whole      INTEGER NOT NULL
);

-- Whose transfers the spans that are not whole hold.
-- side is 0 for those sent, 1 for those received, 2 for those received with their blocks,
-- 3 for those sent with the blocks of the authorized ones.
CREATE TABLE watched (
    address    BLOB NOT NULL,
    side       INTEGER NOT NULL,
    from_block INTEGER NOT NULL,
    to_block   INTEGER NOT NULL,
    PRIMARY KEY (address, side, from_block)
) WITHOUT ROWID;

-- What callers have asked about, as JSON, until when it is kept up.
CREATE TABLE questions (
    question TEXT PRIMARY KEY,
    expires  INTEGER NOT NULL
) WITHOUT ROWID;

-- Coverage of the x402 schemes: the blocks whose contracts' logs were read.
CREATE TABLE scheme_ranges (
    from_block INTEGER PRIMARY KEY,
    to_block   INTEGER NOT NULL
);

-- The contracts that they were read with, as JSON.
CREATE TABLE contracts (
    id   INTEGER PRIMARY KEY CHECK (id = 1),
    list TEXT NOT NULL
);

-- Watchlist scope: those logs, for blocks that more transfers may yet be added to.
-- Here and below, position is (block << 24) | log index.
CREATE TABLE markers (
    position INTEGER PRIMARY KEY,
    tx       BLOB NOT NULL,
    contract BLOB NOT NULL,
    notice   TEXT NOT NULL
);

-- Every sale that no later block can change, in chain order, many blocks to a row.
CREATE TABLE sales (
    to_block   INTEGER PRIMARY KEY,
    from_block INTEGER NOT NULL,
    packed     BLOB NOT NULL,
    checksum   INTEGER
);

-- The segments that hold the sales by buyer and by seller, as spans does for transfers.
CREATE TABLE sale_spans (
    from_block INTEGER PRIMARY KEY,
    to_block   INTEGER NOT NULL,
    segment    INTEGER NOT NULL,
    transfers  INTEGER NOT NULL,
    whole      INTEGER NOT NULL
);

-- Both readings of each payment in which suspect may be a seller or a fee wallet. buyer is
-- NULL for a share that is no sale. router, flat_units and shop are set for a flat fee.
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

-- Channels that were opened before the stored blocks. identity is their parties as JSON,
-- once a transaction has shown them, and asked_at is when that was last tried.
CREATE TABLE older_channels (
    account  BLOB PRIMARY KEY,
    identity TEXT,
    asked_at INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX older_channels_unknown ON older_channels (asked_at) WHERE identity IS NULL;

-- While the counter 'sales_outdated' is set: the blocks whose sales an upgrade from
-- release 0.2.0 has yet to work out again.
CREATE TABLE outdated_sales (
    from_block INTEGER PRIMARY KEY,
    to_block   INTEGER NOT NULL
);

-- Where the segments do not say whose money moved, or why. source is 0, or one more
-- than the log index of the account's step that it follows from. edition is 0 if only
-- demand/2 reads the row, and 1 if it alone does not. refunded is a refund's sale.
CREATE TABLE amendments (
    position  INTEGER NOT NULL,
    source    INTEGER NOT NULL,
    part      INTEGER NOT NULL,
    sender    INTEGER NOT NULL,
    recipient INTEGER NOT NULL,
    origin    INTEGER,
    packed    BLOB NOT NULL,
    edition   INTEGER,
    refunded  INTEGER,
    PRIMARY KEY (position, source, part)
) WITHOUT ROWID;
CREATE INDEX amendments_by_sender ON amendments (sender, position);
CREATE INDEX amendments_by_recipient ON amendments (recipient, position);
CREATE INDEX amendments_by_origin ON amendments (origin, position) WHERE origin IS NOT NULL;
CREATE INDEX amendments_by_payer ON amendments (sender, position) WHERE source > 0;
CREATE INDEX amendments_by_receiver ON amendments (recipient, position) WHERE source > 0;
CREATE INDEX amendments_by_step ON amendments (position >> 24, source) WHERE source > 0;
CREATE INDEX amendments_by_refunded ON amendments (refunded, position) WHERE refunded IS NOT NULL;

-- What each log did to a channel or an escrowed payment, as JSON. It is never pruned,
-- and is replaced when its block is read again. balances is what the account held afterwards.
CREATE TABLE account_steps (
    position INTEGER PRIMARY KEY,
    account  BLOB NOT NULL,
    tx       BLOB NOT NULL,
    actions  TEXT NOT NULL,
    balances BLOB
);
CREATE INDEX account_steps_by_account ON account_steps (account);

-- Who sent the transactions that a volume's sample drew, and the UTC day of asking.
-- sender is NULL if no endpoint had the transaction.
CREATE TABLE senders (
    tx     BLOB PRIMARY KEY,
    sender BLOB,
    day    INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX senders_by_day ON senders (day);

-- Who sent the few payments of a payee that were read to confirm it, and the UTC day of reading.
CREATE TABLE payee_senders (
    payee  BLOB NOT NULL,
    sender BLOB NOT NULL,
    day    INTEGER NOT NULL,
    PRIMARY KEY (payee, sender)
) WITHOUT ROWID;

-- Each commit that took back or changed stored blocks, other than by pruning, with the oldest of them.
CREATE TABLE replacements (
    version    INTEGER PRIMARY KEY,
    from_block INTEGER NOT NULL
);

-- The last scan of each standard window; window_seconds is NULL for the default one. header says
-- which blocks and settings it rests on, and totals holds the volume. Both are JSON.
CREATE TABLE seller_tables (
    id             INTEGER PRIMARY KEY,
    window_seconds INTEGER,
    header         TEXT NOT NULL,
    totals         TEXT NOT NULL
);

-- Each payee of those scans. Amounts are 16 bytes, big-endian. payments_to_read is set unless
-- the payee is confirmed: the block and log index of a few of its payments, as JSON.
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

-- What the indexer last saw and did, as JSON, so that `status` needs no RPC.
CREATE TABLE activity (
    id    INTEGER PRIMARY KEY CHECK (id = 1),
    state TEXT NOT NULL
);

-- database: reports
-- Signed reports. None of this can be made again, so back it up.

-- The digest of every stored report, kept for ever. Rows are only ever added,
-- and sequence rises in commit order. date is the UTC day of checked_at.
-- added_at is set only for a digest that was made elsewhere, which has no report here.
CREATE TABLE digests (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    digest   BLOB NOT NULL UNIQUE,
    date     TEXT NOT NULL,
    added_at INTEGER
);
CREATE INDEX digests_by_date ON digests (date, digest);
CREATE INDEX own_digests_by_date ON digests (date) WHERE added_at IS NULL;

-- The last request to each of anchor.sources, as the hash of its URL, for each day's digests.
-- read_at is the last one that succeeded, and problem says why a later one failed.
CREATE TABLE source_days (
    source   TEXT NOT NULL,
    date     TEXT NOT NULL,
    tried_at INTEGER NOT NULL,
    read_at  INTEGER,
    problem  TEXT,
    PRIMARY KEY (source, date)
) WITHOUT ROWID;

-- {report, digest, signature} as JSON, packed by src/report/packing.rs, until
-- reports.retain has passed. A report is private if it has a link_secret and its request
-- had a query or a body.
CREATE TABLE reports (
    sequence    INTEGER PRIMARY KEY REFERENCES digests,
    checked_at  INTEGER NOT NULL,
    envelope    TEXT NOT NULL,
    link_secret BLOB
);
CREATE INDEX reports_by_time ON reports (checked_at);

-- What this installation saw at one URL, as JSON: its payTos and prices, and when they
-- changed. request is a hash of the URL and the body that was sent, or of the URL alone.
CREATE TABLE url_terms (
    request   TEXT PRIMARY KEY,
    last_seen INTEGER NOT NULL,
    memory    TEXT NOT NULL
);
CREATE INDEX url_terms_by_time ON url_terms (last_seen);

-- Which hosts have named each payTo.
CREATE TABLE host_payees (
    pay_to    TEXT NOT NULL,
    host      TEXT NOT NULL,
    last_seen INTEGER NOT NULL,
    PRIMARY KEY (pay_to, host)
) WITHOUT ROWID;
CREATE INDEX host_payees_by_time ON host_payees (last_seen);

-- Anchoring. A batch is the digests from one sequence number to another, under one
-- Merkle root. seed is the secret behind its nonces, top holds the leaves of the
-- tree's upper part, and proof is the OpenTimestamps steps from root onwards.
CREATE TABLE batches (
    id             INTEGER PRIMARY KEY,
    first_sequence INTEGER NOT NULL UNIQUE,
    last_sequence  INTEGER NOT NULL UNIQUE,
    digests        INTEGER NOT NULL,
    sealed_at      INTEGER NOT NULL,
    stamped_at     INTEGER,
    bitcoin_height INTEGER,
    bitcoin_time   INTEGER,
    seed           BLOB NOT NULL,
    root           BLOB NOT NULL,
    top            BLOB NOT NULL,
    proof          BLOB
);

-- A batch's two files for each report date in it, by their SHA-256.
CREATE TABLE batch_days (
    batch        INTEGER NOT NULL REFERENCES batches,
    date         TEXT NOT NULL,
    run_name     TEXT NOT NULL,
    run_digest   BLOB NOT NULL,
    union_digest BLOB NOT NULL,
    PRIMARY KEY (batch, date),
    UNIQUE (date, run_name)
) WITHOUT ROWID;

-- The calendars whose answer is in a batch's proof, each as the hash of its URL.
CREATE TABLE stamps (
    batch    INTEGER NOT NULL REFERENCES batches,
    calendar TEXT NOT NULL,
    PRIMARY KEY (batch, calendar)
) WITHOUT ROWID;

-- Dates whose folder is still to 'write' or to 'publish'.
CREATE TABLE anchor_chores (
    chore TEXT NOT NULL,
    date  TEXT NOT NULL,
    PRIMARY KEY (chore, date)
) WITHOUT ROWID;

-- What went wrong in the last anchoring run.
CREATE TABLE anchor_problems (
    id    INTEGER PRIMARY KEY CHECK (id = 1),
    lines TEXT NOT NULL
);

-- What was last seen of each monitored URL, as JSON. It commits with its events.
CREATE TABLE monitors (
    url   TEXT PRIMARY KEY,
    watch TEXT NOT NULL
) WITHOUT ROWID;

-- Kept for ever. at is in ms, change is JSON, and is_owed holds until the webhook has it.
-- refused_with is the HTTP status for which it was set aside instead.
CREATE TABLE events (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid    TEXT NOT NULL,
    url     TEXT NOT NULL,
    at      INTEGER NOT NULL,
    change  TEXT NOT NULL,
    is_owed INTEGER NOT NULL,
    refused_with INTEGER
);
CREATE INDEX events_by_url ON events (url, id);
CREATE INDEX events_owed ON events (id) WHERE is_owed;
CREATE INDEX events_set_aside ON events (id) WHERE refused_with IS NOT NULL;

-- The market's volume on each finished UTC day, counted from 1970, as JSON. It is never pruned.
CREATE TABLE market_days (
    day    INTEGER PRIMARY KEY,
    totals TEXT NOT NULL
);

-- Counts for /v1/stats. caller is a hash under that day's salt.
CREATE TABLE usage (
    date      TEXT NOT NULL,
    transport TEXT NOT NULL,
    client    TEXT NOT NULL,
    overall   TEXT NOT NULL,
    caller    TEXT NOT NULL,
    host      TEXT NOT NULL,
    checks    INTEGER NOT NULL,
    PRIMARY KEY (date, transport, client, overall, caller, host)
) WITHOUT ROWID;

-- A day's salt goes with the first report of a later day.
CREATE TABLE salts (
    date TEXT PRIMARY KEY,
    salt TEXT NOT NULL
) WITHOUT ROWID;

-- Answers to paid market checks. A row is written before its payment is settled,
-- and settlement stays NULL until that is known to have worked. Times are in ms.
CREATE TABLE paid_answers (
    operation    TEXT PRIMARY KEY,
    key_hash     TEXT,
    request_hash TEXT NOT NULL,
    payer        BLOB NOT NULL,
    nonce        BLOB NOT NULL,
    payment      TEXT NOT NULL,
    from_block   INTEGER NOT NULL,
    answer       TEXT NOT NULL,
    created_at   INTEGER NOT NULL,
    settlement   TEXT,
    settled_at   INTEGER,
    replays      INTEGER NOT NULL DEFAULT 0,
    UNIQUE (payer, nonce)
);
CREATE INDEX paid_answers_by_key ON paid_answers (key_hash);
CREATE INDEX paid_answers_by_request ON paid_answers (payer, request_hash);
CREATE INDEX paid_answers_by_time ON paid_answers (created_at);

-- Each decision for a named agent, and what became of it. `reasons` is JSON. `held_at` is set while
-- it counts as spent. `terms` is a hash of its scheme, network, asset and payTo. `units` is the
-- price in any asset, and the other amounts are USDC. `block` was the index's newest.
-- `operation` is the HTTP method or the MCP tool, and is empty if the agent named neither.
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

-- The reasons of an ask that a person allowed, with the amounts that were allowed.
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
