-- A dump of a queries.db that a release with format 1 wrote.
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE blocks (
  id INTEGER PRIMARY KEY, oldest_ms INTEGER, newest_ms INTEGER, is_open INTEGER,
  results TEXT, types TEXT, clients TEXT, devices TEXT, names BLOB);
INSERT INTO "blocks" VALUES(1756141536708,1798288933615,1798288933618,1,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE queries (
  id INTEGER PRIMARY KEY, time_ms INTEGER, client TEXT, device TEXT, name TEXT, type TEXT,
  result TEXT, response_code TEXT, transport TEXT, cause TEXT, alias TEXT, rule TEXT, list TEXT,
  upstream TEXT, duration_us INTEGER);
INSERT INTO "queries" VALUES(1798288933589001,1798288933615,'127.0.0.9',NULL,'shop.example','A','forwarded','NOERROR','udp',NULL,NULL,NULL,NULL,'upstream1',21405);
INSERT INTO "queries" VALUES(1798288933589002,1798288933616,'127.0.0.9',NULL,'shop.example','A','cached','NOERROR','udp',NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "queries" VALUES(1798288933589003,1798288933616,'127.0.0.9',NULL,'ads.example','A','blocked','NOERROR','udp','list',NULL,'ads.example','ads.txt',NULL,0);
INSERT INTO "queries" VALUES(1798288933589004,1798288933618,'127.0.0.8',NULL,'news.example','A','forwarded','NOERROR','udp',NULL,NULL,NULL,NULL,'upstream1',693);
COMMIT;
PRAGMA user_version = 1;
