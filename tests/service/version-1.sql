-- A database as version 1 of the schema holds it. Never change this file: add one for each new version.
BEGIN TRANSACTION;
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
    inward INTEGER NOT NULL, track INTEGER NOT NULL, height REAL NOT NULL, child INTEGER NOT NULL,
    occupancy INTEGER, dwell REAL
);
INSERT INTO "events" VALUES(1,1767571210.0,'line','door',1,1,1.7,0,NULL,NULL);
CREATE TABLE seeing (kind TEXT, name TEXT, start REAL, end REAL NOT NULL, PRIMARY KEY (kind, name, start)) WITHOUT ROWID;
INSERT INTO "seeing" VALUES('line','door',1767571200.0,1767657600.0);
CREATE TABLE state (key TEXT PRIMARY KEY, value NOT NULL);
INSERT INTO "state" VALUES('id','7075c0b7efff');
CREATE TABLE sums (
    slot INTEGER, kind TEXT, name TEXT, ins INTEGER, outs INTEGER, child_ins INTEGER, child_outs INTEGER, dwell REAL,
    PRIMARY KEY (slot, kind, name)
) WITHOUT ROWID;
INSERT INTO "sums" VALUES(1963968,'line','door',1,0,0,0,0.0);
CREATE INDEX events_by_time ON events (time);
CREATE TRIGGER add_to_sums AFTER INSERT ON events BEGIN
    INSERT INTO sums VALUES (
        CAST(new.time / 900 AS INTEGER), new.kind, new.name, new.inward, NOT new.inward,
        new.child AND new.inward, new.child AND NOT new.inward, coalesce(new.dwell, 0)
    ) ON CONFLICT DO UPDATE SET
        ins = ins + excluded.ins, outs = outs + excluded.outs, child_ins = child_ins + excluded.child_ins,
        child_outs = child_outs + excluded.child_outs, dwell = dwell + excluded.dwell;
END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('events',1);
COMMIT;
PRAGMA user_version = 1;
