PRAGMA auto_vacuum = 2;
PRAGMA application_id = 1935897188;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE chores (
    id INTEGER PRIMARY KEY, task INTEGER NOT NULL, kind TEXT NOT NULL, source INTEGER, owner INTEGER, doc TEXT NOT NULL
);
CREATE TABLE events (
    task INTEGER NOT NULL, id INTEGER NOT NULL, lasting INTEGER NOT NULL, doc TEXT NOT NULL,
    PRIMARY KEY (task, id)
) WITHOUT ROWID;
INSERT INTO "events" VALUES(1,1,1,'{"id":1,"at":"2026-12-26T08:50:03Z","kind":"status","who":"user","text":"added as waitSlot, with 1 URL"}');
INSERT INTO "events" VALUES(1,2,1,'{"id":2,"at":"2026-12-26T08:50:03Z","kind":"status","who":"scraperd","text":"waitSlot -> work"}');
INSERT INTO "events" VALUES(1,3,1,'{"id":3,"at":"2026-12-26T08:50:03Z","kind":"status","who":"scraperd","text":"work -> completed: 1 done, 0 failed"}');
INSERT INTO "events" VALUES(2,1,1,'{"id":1,"at":"2026-12-26T08:50:03Z","kind":"status","who":"user","text":"added as waitSlot, with 1 URL"}');
INSERT INTO "events" VALUES(2,2,1,'{"id":2,"at":"2026-12-26T08:50:03Z","kind":"status","who":"scraperd","text":"waitSlot -> work"}');
INSERT INTO "events" VALUES(2,3,1,'{"id":3,"at":"2026-12-26T08:50:03Z","kind":"status","who":"scraperd","text":"work -> completed: 4 done, 0 failed"}');
INSERT INTO "events" VALUES(3,1,1,'{"id":1,"at":"2026-12-26T08:50:03Z","kind":"status","who":"user","text":"added as waitSlot, with 4 URLs"}');
INSERT INTO "events" VALUES(3,2,1,'{"id":2,"at":"2026-12-26T08:50:03Z","kind":"status","who":"scraperd","text":"waitSlot -> work"}');
INSERT INTO "events" VALUES(3,3,1,'{"id":3,"at":"2026-12-26T08:50:03Z","kind":"status","who":"scraperd","text":"work -> completed: 1 done, 3 failed"}');
INSERT INTO "events" VALUES(4,1,1,'{"id":1,"at":"2026-12-26T08:50:04Z","kind":"status","who":"user","text":"added as waitSlot, with 6 URLs"}');
INSERT INTO "events" VALUES(4,2,1,'{"id":2,"at":"2026-12-26T08:50:04Z","kind":"status","who":"scraperd","text":"waitSlot -> work"}');
INSERT INTO "events" VALUES(5,1,1,'{"id":1,"at":"2026-12-26T08:50:04Z","kind":"status","who":"user","text":"added as waitSlot, with 6 URLs"}');
INSERT INTO "events" VALUES(5,2,1,'{"id":2,"at":"2026-12-26T08:50:04Z","kind":"status","who":"scraperd","text":"waitSlot -> work"}');
INSERT INTO "events" VALUES(5,3,1,'{"id":3,"at":"2026-12-26T08:50:05Z","kind":"status","who":"user","text":"work -> paused"}');
INSERT INTO "events" VALUES(6,1,1,'{"id":1,"at":"2026-12-26T08:50:05Z","kind":"status","who":"user","text":"added as stopped, with 3 URLs"}');
INSERT INTO "events" VALUES(7,1,1,'{"id":1,"at":"2026-12-26T08:50:05Z","kind":"status","who":"user","text":"added as waitSlot, with 2 URLs"}');
INSERT INTO "events" VALUES(8,1,1,'{"id":1,"at":"2026-12-26T08:50:05Z","kind":"status","who":"user","text":"added as waitSlot, with URLs to come from the field url of task 6"}');
CREATE TABLE hosts (host INTEGER PRIMARY KEY, rest_until REAL NOT NULL, doc TEXT NOT NULL);
CREATE TABLE nodes (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, pid INTEGER NOT NULL, version TEXT NOT NULL,
    engines INTEGER NOT NULL, seen INTEGER NOT NULL, expires REAL
);
INSERT INTO "nodes" VALUES(1,'node',1,'0.1.0',2,0,NULL);
CREATE TABLE pages (task INTEGER NOT NULL, n INTEGER NOT NULL, page BLOB NOT NULL, PRIMARY KEY (task, n));
INSERT INTO "pages" VALUES(2,1,X'86A6726573756C749ECE6B2F7FBB0101CCC8A0A9746578742F68746D6CA64CC3A464656EC2C0C0C0C0C0C0A375726CBB687474703A2F2F3132372E302E322E313A34303839372F73686F70A761646472657373A93132372E302E322E31A6726561736F6EA6537461747573A7686561646572739292AC436F6E74656E742D54797065B8746578742F68746D6C3B20636861727365743D7574662D3892AE436F6E74656E742D4C656E677468A3323337A4626F6479C48D7801B3514CC94F2EA92C4855C828C9CDB1B38192A98929763625992539A9763E8797A4A4E6D9E8437836FA1960B9A4FC944AA06A43BB90D454A098A19D4D4EA69D4DA24246516A9AAD927E41627AAA7E496AA2AE81125045A282818D7EA29D4D929D818EA981C2A3A63536FA49B8741842741842751812D66104D16104D56184AC431FE2507DB0BF0090154C73');
INSERT INTO "pages" VALUES(2,2,X'86A6726573756C749ECE6B2F7FBB0101CCC8A0A9746578742F68746D6CA57465612D30C2C0C0C0C0C0C0A375726CD921687474703A2F2F3132372E302E322E313A34303839372F706167652F7465612D30A761646472657373A93132372E302E322E31A6726561736F6EA6537461747573A7686561646572739292AC436F6E74656E742D54797065B8746578742F68746D6C3B20636861727365743D7574662D3892AE436F6E74656E742D4C656E677468A23734A4626F6479C43D7801B3514CC94F2EA92C4855C828C9CDB1B38192A98929763625992539A97625A989BA0636FA108E8D7E06582A293FA5D2CE461F4A81350100D05319BA');
INSERT INTO "pages" VALUES(2,3,X'86A6726573756C749ECE6B2F7FBB0501CCC8A0A9746578742F68746D6CA57465612D31C2C0C0C0C0C0C0A375726CD921687474703A2F2F3132372E302E322E313A34303839372F706167652F7465612D31A761646472657373A93132372E302E322E31A6726561736F6EA6537461747573A7686561646572739292AC436F6E74656E742D54797065B8746578742F68746D6C3B20636861727365743D7574662D3892AE436F6E74656E742D4C656E677468A23734A4626F6479C43D7801B3514CC94F2EA92C4855C828C9CDB1B38192A98929763625992539A97625A989BA8636FA108E8D7E06582A293FA5D2CE461F4A81350100D07719BB');
INSERT INTO "pages" VALUES(2,4,X'86A6726573756C749ECE6B2F7FBB0101CCC8A0A9746578742F68746D6CA57465612D32C2C0C0C0C0C0C0A375726CD921687474703A2F2F3132372E302E322E313A34303839372F706167652F7465612D32A761646472657373A93132372E302E322E31A6726561736F6EA6537461747573A7686561646572739292AC436F6E74656E742D54797065B8746578742F68746D6C3B20636861727365743D7574662D3892AE436F6E74656E742D4C656E677468A23734A4626F6479C43D7801B3514CC94F2EA92C4855C828C9CDB1B38192A98929763625992539A97625A989BA4636FA108E8D7E06582A293FA5D2CE461F4A81350100D09B19BC');
CREATE TABLE pending (
    task INTEGER NOT NULL, host INTEGER NOT NULL, ticket INTEGER NOT NULL, n INTEGER NOT NULL, due REAL, progress TEXT,
    PRIMARY KEY (task, host, ticket)
) WITHOUT ROWID;
INSERT INTO "pending" VALUES(4,6213130382240253143,4,4,NULL,NULL);
INSERT INTO "pending" VALUES(4,6213130382240253143,5,5,NULL,NULL);
INSERT INTO "pending" VALUES(4,6213130382240253143,6,6,NULL,NULL);
INSERT INTO "pending" VALUES(5,3622998834329763344,4,4,NULL,NULL);
INSERT INTO "pending" VALUES(5,3622998834329763344,5,5,NULL,NULL);
INSERT INTO "pending" VALUES(5,3622998834329763344,6,6,NULL,NULL);
INSERT INTO "pending" VALUES(6,6213130382240253143,1,1,NULL,NULL);
INSERT INTO "pending" VALUES(6,6213130382240253143,2,2,NULL,NULL);
INSERT INTO "pending" VALUES(6,6213130382240253143,3,3,NULL,NULL);
INSERT INTO "pending" VALUES(7,6213130382240253143,1,1,NULL,NULL);
INSERT INTO "pending" VALUES(7,6213130382240253143,2,2,NULL,NULL);
CREATE TABLE queue (
    revision INTEGER NOT NULL,     -- rises with every change that engines must hear of
    last_id INTEGER NOT NULL,
    last_serial INTEGER NOT NULL,  -- numbers nodes, chores and unlisted tasks
    slots INTEGER,                 -- set by command
    default_slots INTEGER NOT NULL,
    worked_at REAL NOT NULL,       -- when a task last gave up its slot
    quiet_at REAL NOT NULL,        -- when the short delays of such tasks are over
    boot TEXT,                     -- the boot during which clock_offset holds
    clock_offset REAL
);
INSERT INTO "queue" VALUES(9,8,1,2,1,1.79827500399855041502e+09,1.79827500399855041502e+09,'boot',1.79827401598855829241e+09);
CREATE TABLE results (
    task INTEGER NOT NULL, n INTEGER NOT NULL, arrival INTEGER NOT NULL, result TEXT NOT NULL,
    PRIMARY KEY (task, n)
) WITHOUT ROWID;
INSERT INTO "results" VALUES(1,1,1,'[1798275003,0,1,200,"","text/html","Läden",false,null,null,null,null,[{"tea":"Tea 0","price":"0,50 €"},{"tea":"Tea 1","price":"1,50 €"},{"tea":"Tea 2","price":"2,50 €"}]]');
INSERT INTO "results" VALUES(2,1,1,'[1798275003,1,1,200,"","text/html","Läden",false,null,null,null,{"links":["Tea 0","Tea 1","Tea 2"]}]');
INSERT INTO "results" VALUES(2,2,2,'[1798275003,1,1,200,"","text/html","tea-0",false,null,null,null,{"links":[]}]');
INSERT INTO "results" VALUES(2,3,3,'[1798275003,5,1,200,"","text/html","tea-1",false,null,null,null,{"links":[]}]');
INSERT INTO "results" VALUES(2,4,4,'[1798275003,1,1,200,"","text/html","tea-2",false,null,null,null,{"links":[]}]');
INSERT INTO "results" VALUES(3,1,1,'[1798275003,2,1,200,"http://127.0.2.1:40897/page/new","text/html","new",false,null,null,[["http://127.0.2.1:40897/old",302]]]');
INSERT INTO "results" VALUES(3,2,4,'[1798275003,0,1,null,"",null,null,false,"connect","Could not connect to 127.0.2.1:1: Connection refused."]');
INSERT INTO "results" VALUES(3,3,2,'[1798275003,0,1,null,null,null,null,false,"bad_url","This is no http or https URL."]');
INSERT INTO "results" VALUES(3,4,3,'[1798275003,1,1,404,"","text/html",null,false,"http","The server answered 404 Status."]');
INSERT INTO "results" VALUES(4,1,1,'[1798275004,3,1,200,"","text/html","working-0"]');
INSERT INTO "results" VALUES(4,2,2,'[1798275004,1,1,200,"","text/html","working-1"]');
INSERT INTO "results" VALUES(4,3,3,'[1798275004,1,1,200,"","text/html","working-2"]');
INSERT INTO "results" VALUES(5,1,1,'[1798275004,1,1,200,"","text/html","paused-0"]');
INSERT INTO "results" VALUES(5,2,2,'[1798275004,1,1,200,"","text/html","paused-1"]');
INSERT INTO "results" VALUES(5,3,3,'[1798275004,1,1,200,"","text/html","paused-2"]');
CREATE TABLE seen (task INTEGER NOT NULL, key TEXT NOT NULL, PRIMARY KEY (task, key)) WITHOUT ROWID;
INSERT INTO "seen" VALUES(1,'WEHN3g0NOVPMiWnR');
INSERT INTO "seen" VALUES(2,'VrUq7pASUvq5AxAt');
INSERT INTO "seen" VALUES(2,'WEHN3g0NOVPMiWnR');
INSERT INTO "seen" VALUES(2,'oLaZ0EZODPfSxevK');
INSERT INTO "seen" VALUES(2,'wvyjspj8//KMgnQ4');
INSERT INTO "seen" VALUES(3,'Bl+txEv6r57+NOxx');
INSERT INTO "seen" VALUES(3,'lmA1nyZJ1KTwoEFN');
INSERT INTO "seen" VALUES(3,'tOTZcCfPazwRsXzX');
INSERT INTO "seen" VALUES(3,'yVTUdLwfs6MoimFq');
INSERT INTO "seen" VALUES(4,'3PAjkbagn5GA/9mC');
INSERT INTO "seen" VALUES(4,'4M67t50u1bAc1oGc');
INSERT INTO "seen" VALUES(4,'KEhIvQNe5ZDX/4Be');
INSERT INTO "seen" VALUES(4,'KnrW6X0KcYiEhAYb');
INSERT INTO "seen" VALUES(4,'e5lkWxa13Ck+3a5B');
INSERT INTO "seen" VALUES(4,'tSDThsOXbiHn7w35');
INSERT INTO "seen" VALUES(5,'2f4oiEDYPra9pwIy');
INSERT INTO "seen" VALUES(5,'5JgSZ43oV9yFSOA/');
INSERT INTO "seen" VALUES(5,'epQDM8giTqDGCx5R');
INSERT INTO "seen" VALUES(5,'iQUpvlCRSIg1Et/o');
INSERT INTO "seen" VALUES(5,'mwU4Gv3Ae2NIHqe6');
INSERT INTO "seen" VALUES(5,'vjylyqWlcDCksAwh');
INSERT INTO "seen" VALUES(6,'18PFa0oYpWn7x0FF');
INSERT INTO "seen" VALUES(6,'5tU/fgleW5No/Ehn');
INSERT INTO "seen" VALUES(6,'DjP47DUIkH3i25CS');
INSERT INTO "seen" VALUES(7,'18PFa0oYpWn7x0FF');
INSERT INTO "seen" VALUES(7,'DjP47DUIkH3i25CS');
CREATE TABLE task_options (task INTEGER PRIMARY KEY, doc TEXT NOT NULL);
INSERT INTO "task_options" VALUES(1,'{"name":"items","threads":50,"per_host":2,"delay":0.0,"timeout":10.0,"retries":0,"keep":null,"parser":"lexbor","no_robots":false,"max_size":10485760,"headers":{},"user_agent":"scraperd/0.1.0","cookies":null,"proxy":null,"proxies":null,"ca_file":null,"insecure":false,"column":null,"url_template":null,"fields":{"tea":"css:a","price":"css:b"},"each":"li","depth":null,"links":null,"scope":"host","include":[],"exclude":[],"max_pages":null,"outside":false,"sitemap":false,"keep_pages":false,"offline":false,"from":null,"on_complete":null,"preset":null}');
INSERT INTO "task_options" VALUES(2,'{"name":"crawl","threads":50,"per_host":2,"delay":0.0,"timeout":10.0,"retries":0,"keep":null,"parser":"lexbor","no_robots":false,"max_size":10485760,"headers":{"X-Key":"secret"},"user_agent":"scraperd/0.1.0","cookies":null,"proxy":null,"proxies":null,"ca_file":null,"insecure":false,"column":null,"url_template":null,"fields":{"links[]":"css:a"},"each":null,"depth":1,"links":null,"scope":"host","include":[],"exclude":[],"max_pages":null,"outside":false,"sitemap":false,"keep_pages":true,"offline":false,"from":null,"on_complete":null,"preset":null}');
INSERT INTO "task_options" VALUES(3,'{"name":"table","threads":50,"per_host":2,"delay":0.0,"timeout":10.0,"retries":0,"keep":null,"parser":"lexbor","no_robots":false,"max_size":10485760,"headers":{},"user_agent":"scraperd/0.1.0","cookies":null,"proxy":null,"proxies":null,"ca_file":null,"insecure":false,"column":null,"url_template":null,"fields":{},"each":null,"depth":null,"links":null,"scope":"host","include":[],"exclude":[],"max_pages":null,"outside":false,"sitemap":false,"keep_pages":false,"offline":false,"from":null,"on_complete":null,"preset":null}');
INSERT INTO "task_options" VALUES(4,'{"name":"working","threads":50,"per_host":1,"delay":0.0,"timeout":600.0,"retries":0,"keep":null,"parser":"lexbor","no_robots":false,"max_size":10485760,"headers":{},"user_agent":"scraperd/0.1.0","cookies":null,"proxy":null,"proxies":null,"ca_file":null,"insecure":false,"column":null,"url_template":null,"fields":{},"each":null,"depth":null,"links":null,"scope":"host","include":[],"exclude":[],"max_pages":null,"outside":false,"sitemap":false,"keep_pages":false,"offline":false,"from":null,"on_complete":null,"preset":null}');
INSERT INTO "task_options" VALUES(5,'{"name":"paused","threads":50,"per_host":1,"delay":0.0,"timeout":600.0,"retries":0,"keep":null,"parser":"lexbor","no_robots":false,"max_size":10485760,"headers":{},"user_agent":"scraperd/0.1.0","cookies":null,"proxy":null,"proxies":null,"ca_file":null,"insecure":false,"column":null,"url_template":null,"fields":{},"each":null,"depth":null,"links":null,"scope":"host","include":[],"exclude":[],"max_pages":null,"outside":false,"sitemap":false,"keep_pages":false,"offline":false,"from":null,"on_complete":null,"preset":null}');
INSERT INTO "task_options" VALUES(6,'{"name":"stopped","threads":50,"per_host":2,"delay":0.0,"timeout":10.0,"retries":0,"keep":null,"parser":"lexbor","no_robots":false,"max_size":10485760,"headers":{},"user_agent":"scraperd/0.1.0","cookies":null,"proxy":null,"proxies":null,"ca_file":null,"insecure":false,"column":null,"url_template":null,"fields":{},"each":null,"depth":null,"links":null,"scope":"host","include":[],"exclude":[],"max_pages":null,"outside":false,"sitemap":false,"keep_pages":false,"offline":false,"from":null,"on_complete":null,"preset":null}');
INSERT INTO "task_options" VALUES(7,'{"name":"waiting","threads":50,"per_host":2,"delay":0.0,"timeout":10.0,"retries":0,"keep":null,"parser":"lexbor","no_robots":false,"max_size":10485760,"headers":{},"user_agent":"scraperd/0.1.0","cookies":null,"proxy":null,"proxies":null,"ca_file":null,"insecure":false,"column":null,"url_template":null,"fields":{},"each":null,"depth":null,"links":null,"scope":"host","include":[],"exclude":[],"max_pages":null,"outside":false,"sitemap":false,"keep_pages":false,"offline":false,"from":null,"on_complete":null,"preset":null}');
INSERT INTO "task_options" VALUES(8,'{"name":"chained","threads":50,"per_host":2,"delay":0.0,"timeout":10.0,"retries":2,"keep":null,"parser":"lexbor","no_robots":false,"max_size":10485760,"headers":{},"user_agent":"scraperd/0.1.0","cookies":null,"proxy":null,"proxies":null,"ca_file":null,"insecure":false,"column":null,"url_template":null,"fields":{},"each":null,"depth":null,"links":null,"scope":"host","include":[],"exclude":[],"max_pages":null,"outside":false,"sitemap":false,"keep_pages":false,"offline":false,"from":"6:url","on_complete":null,"preset":null}');
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    stage TEXT NOT NULL,
    status TEXT NOT NULL,
    name TEXT NOT NULL,
    place INTEGER,  -- its order in the queue; NULL if it is not in it
    extra_slot INTEGER NOT NULL,
    waits_for INTEGER,
    owner INTEGER,  -- the node that is building it
    expires REAL,
    doc TEXT NOT NULL
);
INSERT INTO "tasks" VALUES(1,'listed','completed','items',NULL,0,NULL,NULL,NULL,'{"id":1,"name":"items","stage":"listed","status":"completed","extra_slot":false,"owner":null,"waits_for":null,"generation":0,"clearing":false,"total":1,"done":1,"errors":{},"empty_fields":{},"skipped_links":{},"input_columns":[],"busiest":{},"witnesses":[],"last_n":1,"last_ticket":1,"last_arrival":1,"last_event":3,"created_at":1798275003,"started_at":1798275003,"completed_at":1798275003,"expires":null}');
INSERT INTO "tasks" VALUES(2,'listed','completed','crawl',NULL,0,NULL,NULL,NULL,'{"id":2,"name":"crawl","stage":"listed","status":"completed","extra_slot":false,"owner":null,"waits_for":null,"generation":0,"clearing":false,"total":4,"done":4,"errors":{},"empty_fields":{"links":3},"skipped_links":{},"input_columns":[],"busiest":{},"witnesses":[],"last_n":4,"last_ticket":4,"last_arrival":4,"last_event":3,"created_at":1798275003,"started_at":1798275003,"completed_at":1798275003,"expires":null}');
INSERT INTO "tasks" VALUES(3,'listed','completed','table',NULL,0,NULL,NULL,NULL,'{"id":3,"name":"table","stage":"listed","status":"completed","extra_slot":false,"owner":null,"waits_for":null,"generation":0,"clearing":false,"total":4,"done":1,"errors":{"bad_url":1,"http":1,"connect":1},"empty_fields":{},"skipped_links":{},"input_columns":["sku"],"busiest":{},"witnesses":[],"last_n":4,"last_ticket":4,"last_arrival":4,"last_event":3,"created_at":1798275003,"started_at":1798275003,"completed_at":1798275003,"expires":null}');
INSERT INTO "tasks" VALUES(4,'listed','work','working',1,0,NULL,NULL,NULL,'{"id":4,"name":"working","stage":"listed","status":"work","extra_slot":false,"owner":null,"waits_for":null,"generation":0,"clearing":false,"total":6,"done":3,"errors":{},"empty_fields":{},"skipped_links":{},"input_columns":[],"busiest":{"6213130382240253143":["127.0.2.1",3]},"witnesses":[["127.0.2.1","127.0.2.1",40897,false]],"last_n":6,"last_ticket":6,"last_arrival":3,"last_event":2,"created_at":1798275004,"started_at":1798275004,"completed_at":null,"expires":null}');
INSERT INTO "tasks" VALUES(5,'listed','paused','paused',2,0,NULL,NULL,NULL,'{"id":5,"name":"paused","stage":"listed","status":"paused","extra_slot":false,"owner":null,"waits_for":null,"generation":0,"clearing":false,"total":6,"done":3,"errors":{},"empty_fields":{},"skipped_links":{},"input_columns":[],"busiest":{"3622998834329763344":["127.0.2.2",3]},"witnesses":[["127.0.2.2","127.0.2.2",43451,false]],"last_n":6,"last_ticket":6,"last_arrival":3,"last_event":3,"created_at":1798275004,"started_at":1798275004,"completed_at":null,"expires":null}');
INSERT INTO "tasks" VALUES(6,'listed','stopped','stopped',3,0,NULL,NULL,NULL,'{"id":6,"name":"stopped","stage":"listed","status":"stopped","extra_slot":false,"owner":null,"waits_for":null,"generation":0,"clearing":false,"total":3,"done":0,"errors":{},"empty_fields":{},"skipped_links":{},"input_columns":[],"busiest":{"6213130382240253143":["127.0.2.1",3]},"witnesses":[],"last_n":3,"last_ticket":3,"last_arrival":0,"last_event":1,"created_at":1798275005,"started_at":null,"completed_at":null,"expires":null}');
INSERT INTO "tasks" VALUES(7,'listed','waitSlot','waiting',4,0,NULL,NULL,NULL,'{"id":7,"name":"waiting","stage":"listed","status":"waitSlot","extra_slot":false,"owner":null,"waits_for":null,"generation":0,"clearing":false,"total":2,"done":0,"errors":{},"empty_fields":{},"skipped_links":{},"input_columns":[],"busiest":{"6213130382240253143":["127.0.2.1",2]},"witnesses":[],"last_n":2,"last_ticket":2,"last_arrival":0,"last_event":1,"created_at":1798275005,"started_at":null,"completed_at":null,"expires":null}');
INSERT INTO "tasks" VALUES(8,'listed','waitSlot','chained',5,0,6,NULL,NULL,'{"id":8,"name":"chained","stage":"listed","status":"waitSlot","extra_slot":false,"owner":null,"waits_for":6,"generation":0,"clearing":false,"total":0,"done":0,"errors":{},"empty_fields":{},"skipped_links":{},"input_columns":[],"busiest":{},"witnesses":[],"last_n":0,"last_ticket":0,"last_arrival":0,"last_event":1,"created_at":1798275005,"started_at":null,"completed_at":null,"expires":null}');
CREATE TABLE urls (
    task INTEGER NOT NULL, n INTEGER NOT NULL, entry TEXT NOT NULL, input TEXT,
    PRIMARY KEY (task, n)
) WITHOUT ROWID;
INSERT INTO "urls" VALUES(1,1,'["http://127.0.2.1:40897/shop"]',NULL);
INSERT INTO "urls" VALUES(2,1,'["http://127.0.2.1:40897/shop"]',NULL);
INSERT INTO "urls" VALUES(2,2,'["http://127.0.2.1:40897/page/tea-0",false,[1,"http://127.0.2.1:40897/shop","page","http://127.0.2.1:40897",["127.0.2.1"]]]',NULL);
INSERT INTO "urls" VALUES(2,3,'["http://127.0.2.1:40897/page/tea-1",false,[1,"http://127.0.2.1:40897/shop","page","http://127.0.2.1:40897",["127.0.2.1"]]]',NULL);
INSERT INTO "urls" VALUES(2,4,'["http://127.0.2.1:40897/page/tea-2",false,[1,"http://127.0.2.1:40897/shop","page","http://127.0.2.1:40897",["127.0.2.1"]]]',NULL);
INSERT INTO "urls" VALUES(3,1,'["http://127.0.2.1:40897/old"]','{"sku":"007"}');
INSERT INTO "urls" VALUES(3,2,'["http://127.0.2.1:1/"]','{"sku":"8"}');
INSERT INTO "urls" VALUES(3,3,'["no url"]','{"sku":"9"}');
INSERT INTO "urls" VALUES(3,4,'["http://127.0.2.1:40897/gone"]','{"sku":"10"}');
INSERT INTO "urls" VALUES(4,1,'["http://127.0.2.1:40897/page/working-0"]',NULL);
INSERT INTO "urls" VALUES(4,2,'["http://127.0.2.1:40897/page/working-1"]',NULL);
INSERT INTO "urls" VALUES(4,3,'["http://127.0.2.1:40897/page/working-2"]',NULL);
INSERT INTO "urls" VALUES(4,4,'["http://127.0.2.1:40897/page/working-3"]',NULL);
INSERT INTO "urls" VALUES(4,5,'["http://127.0.2.1:40897/page/working-4"]',NULL);
INSERT INTO "urls" VALUES(4,6,'["http://127.0.2.1:40897/page/working-5"]',NULL);
INSERT INTO "urls" VALUES(5,1,'["http://127.0.2.2:43451/page/paused-0"]',NULL);
INSERT INTO "urls" VALUES(5,2,'["http://127.0.2.2:43451/page/paused-1"]',NULL);
INSERT INTO "urls" VALUES(5,3,'["http://127.0.2.2:43451/page/paused-2"]',NULL);
INSERT INTO "urls" VALUES(5,4,'["http://127.0.2.2:43451/page/paused-3"]',NULL);
INSERT INTO "urls" VALUES(5,5,'["http://127.0.2.2:43451/page/paused-4"]',NULL);
INSERT INTO "urls" VALUES(5,6,'["http://127.0.2.2:43451/page/paused-5"]',NULL);
INSERT INTO "urls" VALUES(6,1,'["http://127.0.2.1:40897/page/1-0"]',NULL);
INSERT INTO "urls" VALUES(6,2,'["http://127.0.2.1:40897/page/1-1"]',NULL);
INSERT INTO "urls" VALUES(6,3,'["http://127.0.2.1:40897/page/1-2"]',NULL);
INSERT INTO "urls" VALUES(7,1,'["http://127.0.2.1:40897/page/1-0"]',NULL);
INSERT INTO "urls" VALUES(7,2,'["http://127.0.2.1:40897/page/1-1"]',NULL);
CREATE INDEX tasks_by_status ON tasks (stage, status, place);
CREATE INDEX tasks_by_name ON tasks (name);
CREATE INDEX results_by_arrival ON results (task, arrival);
CREATE INDEX hosts_by_rest ON hosts (rest_until);
COMMIT;
