-- Format 1. Times are milliseconds since 1970.
CREATE TABLE store (salt BLOB NOT NULL, bytes INTEGER NOT NULL);
INSERT INTO store VALUES (randomblob(32), 0);

CREATE TABLE originals (
    id INTEGER PRIMARY KEY,
    owner TEXT NOT NULL,
    reference TEXT NOT NULL,
    digest BLOB NOT NULL,
    source TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    UNIQUE (owner, reference)
);
CREATE INDEX originals_by_expiry ON originals (expires);
-- A text is kept apart from its row in `originals`, so that a renewal does not write the text again.
CREATE TABLE texts (id INTEGER PRIMARY KEY, text TEXT NOT NULL);
CREATE TRIGGER added AFTER INSERT ON originals BEGIN
    UPDATE store SET bytes = bytes + new.bytes;
END;
CREATE TRIGGER removed AFTER DELETE ON originals BEGIN
    UPDATE store SET bytes = bytes - old.bytes;
    DELETE FROM texts WHERE id = old.id;
END;

CREATE TABLE notes (
    owner TEXT NOT NULL,
    subject TEXT NOT NULL,
    note TEXT NOT NULL,
    expires INTEGER NOT NULL,
    PRIMARY KEY (owner, subject)
) WITHOUT ROWID;

CREATE TABLE days (day TEXT PRIMARY KEY, requests INTEGER NOT NULL, estimated INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE savings (
    day TEXT NOT NULL,
    source TEXT NOT NULL,
    tokens_before INTEGER NOT NULL,
    tokens_after INTEGER NOT NULL,
    tokens_retrieval INTEGER NOT NULL,
    PRIMARY KEY (day, source)
) WITHOUT ROWID;
