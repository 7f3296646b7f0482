-- Format 2 adds the money. A model's requests without a usage are not in it.
CREATE TABLE money (
    day TEXT NOT NULL,
    model TEXT NOT NULL,
    requests INTEGER NOT NULL,
    dollars_paid REAL NOT NULL,
    dollars_without_proxy REAL NOT NULL,
    has_assumed_prices INTEGER NOT NULL,
    PRIMARY KEY (day, model)
) WITHOUT ROWID;
