SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.chores (
    id bigint NOT NULL,
    task bigint NOT NULL,
    kind text NOT NULL,
    source bigint,
    owner bigint,
    doc text NOT NULL
);
CREATE TABLE public.events (
    task bigint NOT NULL,
    id bigint NOT NULL,
    lasting bigint NOT NULL,
    doc text NOT NULL
);
CREATE TABLE public.hosts (
    host bigint NOT NULL,
    rest_until double precision NOT NULL,
    doc text NOT NULL
);
CREATE TABLE public.migrations (
    version bigint NOT NULL
);
CREATE TABLE public.nodes (
    id bigint NOT NULL,
    name text NOT NULL,
    pid bigint NOT NULL,
    version text NOT NULL,
    engines bigint NOT NULL,
    seen bigint NOT NULL,
    expires double precision
);
CREATE TABLE public.pages (
    task bigint NOT NULL,
    n bigint NOT NULL,
    page bytea NOT NULL
);
ALTER TABLE ONLY public.pages ALTER COLUMN page SET STORAGE EXTERNAL;
CREATE TABLE public.pending (
    task bigint NOT NULL,
    host bigint NOT NULL,
    ticket bigint NOT NULL,
    n bigint NOT NULL,
    due double precision,
    progress text
)
WITH (autovacuum_vacuum_scale_factor='0.02');
CREATE TABLE public.queue (
    revision bigint NOT NULL,
    last_id bigint NOT NULL,
    last_serial bigint NOT NULL,
    slots bigint,
    default_slots bigint NOT NULL,
    worked_at double precision NOT NULL,
    quiet_at double precision NOT NULL,
    boot text,
    clock_offset double precision
);
CREATE TABLE public.results (
    task bigint NOT NULL,
    n bigint NOT NULL,
    arrival bigint NOT NULL,
    result text NOT NULL
);
CREATE TABLE public.seen (
    task bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.shards (
    shard bigint NOT NULL,
    node bigint
);
CREATE TABLE public.task_options (
    task bigint NOT NULL,
    doc text NOT NULL
);
CREATE TABLE public.tasks (
    id bigint NOT NULL,
    stage text NOT NULL,
    status text NOT NULL,
    name text NOT NULL,
    place bigint,
    extra_slot bigint NOT NULL,
    waits_for bigint,
    owner bigint,
    expires double precision,
    doc text NOT NULL
);
CREATE TABLE public.urls (
    task bigint NOT NULL,
    n bigint NOT NULL,
    entry text NOT NULL,
    input text
);
INSERT INTO public.events VALUES (1, 1, 1, '{"id":1,"at":"2026-12-26T08:50:08Z","kind":"status","who":"user","text":"added as waitSlot, with 1 URL"}');
INSERT INTO public.events VALUES (1, 2, 1, '{"id":2,"at":"2026-12-26T08:50:08Z","kind":"status","who":"scraperd","text":"waitSlot -> work"}');
INSERT INTO public.events VALUES (1, 3, 1, '{"id":3,"at":"2026-12-26T08:50:08Z","kind":"status","who":"scraperd","text":"work -> completed: 1 done, 0 failed"}');
INSERT INTO public.events VALUES (2, 1, 1, '{"id":1,"at":"2026-12-26T08:50:08Z","kind":"status","who":"user","text":"added as waitSlot, with 1 URL"}');
INSERT INTO public.events VALUES (2, 2, 1, '{"id":2,"at":"2026-12-26T08:50:08Z","kind":"status","who":"scraperd","text":"waitSlot -> work"}');
INSERT INTO public.events VALUES (2, 3, 1, '{"id":3,"at":"2026-12-26T08:50:08Z","kind":"status","who":"scraperd","text":"work -> completed: 4 done, 0 failed"}');
INSERT INTO public.events VALUES (3, 1, 1, '{"id":1,"at":"2026-12-26T08:50:08Z","kind":"status","who":"user","text":"added as waitSlot, with 4 URLs"}');
INSERT INTO public.events VALUES (3, 2, 1, '{"id":2,"at":"2026-12-26T08:50:08Z","kind":"status","who":"scraperd","text":"waitSlot -> work"}');
INSERT INTO public.events VALUES (3, 3, 1, '{"id":3,"at":"2026-12-26T08:50:09Z","kind":"status","who":"scraperd","text":"work -> completed: 1 done, 3 failed"}');
INSERT INTO public.events VALUES (4, 1, 1, '{"id":1,"at":"2026-12-26T08:50:09Z","kind":"status","who":"user","text":"added as waitSlot, with 6 URLs"}');
INSERT INTO public.events VALUES (4, 2, 1, '{"id":2,"at":"2026-12-26T08:50:09Z","kind":"status","who":"scraperd","text":"waitSlot -> work"}');
INSERT INTO public.events VALUES (5, 1, 1, '{"id":1,"at":"2026-12-26T08:50:09Z","kind":"status","who":"user","text":"added as waitSlot, with 6 URLs"}');
INSERT INTO public.events VALUES (5, 2, 1, '{"id":2,"at":"2026-12-26T08:50:09Z","kind":"status","who":"scraperd","text":"waitSlot -> work"}');
INSERT INTO public.events VALUES (5, 3, 1, '{"id":3,"at":"2026-12-26T08:50:10Z","kind":"status","who":"user","text":"work -> paused"}');
INSERT INTO public.events VALUES (6, 1, 1, '{"id":1,"at":"2026-12-26T08:50:10Z","kind":"status","who":"user","text":"added as stopped, with 3 URLs"}');
INSERT INTO public.events VALUES (7, 1, 1, '{"id":1,"at":"2026-12-26T08:50:10Z","kind":"status","who":"user","text":"added as waitSlot, with 2 URLs"}');
INSERT INTO public.events VALUES (8, 1, 1, '{"id":1,"at":"2026-12-26T08:50:10Z","kind":"status","who":"user","text":"added as waitSlot, with URLs to come from the field url of task 6"}');
INSERT INTO public.migrations VALUES (1);
INSERT INTO public.nodes VALUES (1, 'node', 1, '0.1.0', 2, 9, 1798275024.109771);
INSERT INTO public.pages VALUES (2, 1, '\x86a6726573756c749ece6b2f7fc00101ccc8a0a9746578742f68746d6ca64cc3a464656ec2c0c0c0c0c0c0a375726cbb687474703a2f2f3132372e302e322e313a33333631332f73686f70a761646472657373a93132372e302e322e31a6726561736f6ea6537461747573a7686561646572739292ac436f6e74656e742d54797065b8746578742f68746d6c3b20636861727365743d7574662d3892ae436f6e74656e742d4c656e677468a3323337a4626f6479c48d7801b3514cc94f2ea92c4855c828c9cdb1b38192a98929763625992539a9763e8797a4a4e6d9e8437836fa1960b9a4fc944aa06a43bb90d454a098a19d4d4ea69d4da24246516a9aad927e41627aaa7e496aa2ae81125045a282818d7ea29d4d929d818ea981c2a3a63536fa49b8741842741842751812d66104d16104d56184ac431fe2507db0bf0090154c73');
INSERT INTO public.pages VALUES (2, 2, '\x86a6726573756c749ece6b2f7fc00101ccc8a0a9746578742f68746d6ca57465612d30c2c0c0c0c0c0c0a375726cd921687474703a2f2f3132372e302e322e313a33333631332f706167652f7465612d30a761646472657373a93132372e302e322e31a6726561736f6ea6537461747573a7686561646572739292ac436f6e74656e742d54797065b8746578742f68746d6c3b20636861727365743d7574662d3892ae436f6e74656e742d4c656e677468a23734a4626f6479c43d7801b3514cc94f2ea92c4855c828c9cdb1b38192a98929763625992539a97625a989ba0636fa108e8d7e06582a293fa5d2ce461f4a81350100d05319ba');
INSERT INTO public.pages VALUES (2, 3, '\x86a6726573756c749ece6b2f7fc00201ccc8a0a9746578742f68746d6ca57465612d31c2c0c0c0c0c0c0a375726cd921687474703a2f2f3132372e302e322e313a33333631332f706167652f7465612d31a761646472657373a93132372e302e322e31a6726561736f6ea6537461747573a7686561646572739292ac436f6e74656e742d54797065b8746578742f68746d6c3b20636861727365743d7574662d3892ae436f6e74656e742d4c656e677468a23734a4626f6479c43d7801b3514cc94f2ea92c4855c828c9cdb1b38192a98929763625992539a97625a989ba8636fa108e8d7e06582a293fa5d2ce461f4a81350100d07719bb');
INSERT INTO public.pages VALUES (2, 4, '\x86a6726573756c749ece6b2f7fc00101ccc8a0a9746578742f68746d6ca57465612d32c2c0c0c0c0c0c0a375726cd921687474703a2f2f3132372e302e322e313a33333631332f706167652f7465612d32a761646472657373a93132372e302e322e31a6726561736f6ea6537461747573a7686561646572739292ac436f6e74656e742d54797065b8746578742f68746d6c3b20636861727365743d7574662d3892ae436f6e74656e742d4c656e677468a23734a4626f6479c43d7801b3514cc94f2ea92c4855c828c9cdb1b38192a98929763625992539a97625a989ba4636fa108e8d7e06582a293fa5d2ce461f4a81350100d09b19bc');
INSERT INTO public.pending VALUES (4, 6213130382240253143, 4, 4, NULL, NULL);
INSERT INTO public.pending VALUES (4, 6213130382240253143, 5, 5, NULL, NULL);
INSERT INTO public.pending VALUES (4, 6213130382240253143, 6, 6, NULL, NULL);
INSERT INTO public.pending VALUES (5, 3622998834329763344, 4, 4, NULL, NULL);
INSERT INTO public.pending VALUES (5, 3622998834329763344, 5, 5, NULL, NULL);
INSERT INTO public.pending VALUES (5, 3622998834329763344, 6, 6, NULL, NULL);
INSERT INTO public.pending VALUES (6, 6213130382240253143, 1, 1, NULL, NULL);
INSERT INTO public.pending VALUES (6, 6213130382240253143, 2, 2, NULL, NULL);
INSERT INTO public.pending VALUES (6, 6213130382240253143, 3, 3, NULL, NULL);
INSERT INTO public.pending VALUES (7, 6213130382240253143, 1, 1, NULL, NULL);
INSERT INTO public.pending VALUES (7, 6213130382240253143, 2, 2, NULL, NULL);
INSERT INTO public.queue VALUES (9, 8, 1, 2, 1, 1798275009.02462, 1798275009.02462, NULL, NULL);
INSERT INTO public.results VALUES (1, 1, 1, '[1798275008,1,1,200,"","text/html","Läden",false,null,null,null,null,[{"tea":"Tea 0","price":"0,50 €"},{"tea":"Tea 1","price":"1,50 €"},{"tea":"Tea 2","price":"2,50 €"}]]');
INSERT INTO public.results VALUES (2, 1, 1, '[1798275008,1,1,200,"","text/html","Läden",false,null,null,null,{"links":["Tea 0","Tea 1","Tea 2"]}]');
INSERT INTO public.results VALUES (2, 2, 2, '[1798275008,1,1,200,"","text/html","tea-0",false,null,null,null,{"links":[]}]');
INSERT INTO public.results VALUES (2, 3, 3, '[1798275008,2,1,200,"","text/html","tea-1",false,null,null,null,{"links":[]}]');
INSERT INTO public.results VALUES (2, 4, 4, '[1798275008,1,1,200,"","text/html","tea-2",false,null,null,null,{"links":[]}]');
INSERT INTO public.results VALUES (3, 1, 1, '[1798275008,2,1,200,"http://127.0.2.1:33613/page/new","text/html","new",false,null,null,[["http://127.0.2.1:33613/old",302]]]');
INSERT INTO public.results VALUES (3, 3, 2, '[1798275008,0,1,null,null,null,null,false,"bad_url","This is no http or https URL."]');
INSERT INTO public.results VALUES (3, 4, 3, '[1798275008,1,1,404,"","text/html",null,false,"http","The server answered 404 Status."]');
INSERT INTO public.results VALUES (3, 2, 4, '[1798275008,0,1,null,"",null,null,false,"connect","Could not connect to 127.0.2.1:1: Connection refused."]');
INSERT INTO public.results VALUES (4, 1, 1, '[1798275009,1,1,200,"","text/html","working-0"]');
INSERT INTO public.results VALUES (4, 2, 2, '[1798275009,1,1,200,"","text/html","working-1"]');
INSERT INTO public.results VALUES (4, 3, 3, '[1798275009,1,1,200,"","text/html","working-2"]');
INSERT INTO public.results VALUES (5, 1, 1, '[1798275009,1,1,200,"","text/html","paused-0"]');
INSERT INTO public.results VALUES (5, 2, 2, '[1798275009,1,1,200,"","text/html","paused-1"]');
INSERT INTO public.results VALUES (5, 3, 3, '[1798275009,1,1,200,"","text/html","paused-2"]');
INSERT INTO public.seen VALUES (1, 'kevMGzVIGJPeL8l5');
INSERT INTO public.seen VALUES (2, 'kevMGzVIGJPeL8l5');
INSERT INTO public.seen VALUES (2, 'JCFY00KD6+X/10Xm');
INSERT INTO public.seen VALUES (2, 'UKcBNU+UCm9Ct81P');
INSERT INTO public.seen VALUES (2, 'hbnmogtRSQp773sA');
INSERT INTO public.seen VALUES (3, '7oR2UViKKITKqutx');
INSERT INTO public.seen VALUES (3, 'eLzRl7yfqAgWjALG');
INSERT INTO public.seen VALUES (3, 'lmA1nyZJ1KTwoEFN');
INSERT INTO public.seen VALUES (3, 'yVTUdLwfs6MoimFq');
INSERT INTO public.seen VALUES (4, '4IvOo5dPjunL0fQd');
INSERT INTO public.seen VALUES (4, 'J1EauCGObadvogHy');
INSERT INTO public.seen VALUES (4, 'PW+mkzmtLCfzhFS4');
INSERT INTO public.seen VALUES (4, 'Xh3juTARnZTGDM1Y');
INSERT INTO public.seen VALUES (4, 'fAJlh9ZTe1LOKA54');
INSERT INTO public.seen VALUES (4, 'gTwkUdL2wZTex7nS');
INSERT INTO public.seen VALUES (5, '1d5MPYXmlWKuKZAe');
INSERT INTO public.seen VALUES (5, '1kVeY4ybZoif1yTN');
INSERT INTO public.seen VALUES (5, 'En2SUB39V84v2Wst');
INSERT INTO public.seen VALUES (5, 'Ojevzu01upB6zHWY');
INSERT INTO public.seen VALUES (5, 'Vd1qyRv6XO7llcVO');
INSERT INTO public.seen VALUES (5, 'X88X1rSGRjWbHApr');
INSERT INTO public.seen VALUES (6, '2B+nrbJ+xkdNrGqm');
INSERT INTO public.seen VALUES (6, 'BDYeRefto46WlNMs');
INSERT INTO public.seen VALUES (6, 'tfkE7DYTdDQGyoLm');
INSERT INTO public.seen VALUES (7, '2B+nrbJ+xkdNrGqm');
INSERT INTO public.seen VALUES (7, 'BDYeRefto46WlNMs');
INSERT INTO public.shards VALUES (0, 1);
INSERT INTO public.shards VALUES (1, 1);
INSERT INTO public.shards VALUES (2, 1);
INSERT INTO public.shards VALUES (3, 1);
INSERT INTO public.shards VALUES (4, 1);
INSERT INTO public.shards VALUES (5, 1);
INSERT INTO public.shards VALUES (6, 1);
INSERT INTO public.shards VALUES (7, 1);
INSERT INTO public.shards VALUES (8, 1);
INSERT INTO public.shards VALUES (9, 1);
INSERT INTO public.shards VALUES (10, 1);
INSERT INTO public.shards VALUES (11, 1);
INSERT INTO public.shards VALUES (12, 1);
INSERT INTO public.shards VALUES (13, 1);
INSERT INTO public.shards VALUES (14, 1);
INSERT INTO public.shards VALUES (15, 1);
INSERT INTO public.shards VALUES (16, 1);
INSERT INTO public.shards VALUES (17, 1);
INSERT INTO public.shards VALUES (18, 1);
INSERT INTO public.shards VALUES (19, 1);
INSERT INTO public.shards VALUES (20, 1);
INSERT INTO public.shards VALUES (21, 1);
INSERT INTO public.shards VALUES (22, 1);
INSERT INTO public.shards VALUES (23, 1);
INSERT INTO public.shards VALUES (24, 1);
INSERT INTO public.shards VALUES (25, 1);
INSERT INTO public.shards VALUES (26, 1);
INSERT INTO public.shards VALUES (27, 1);
INSERT INTO public.shards VALUES (28, 1);
INSERT INTO public.shards VALUES (29, 1);
INSERT INTO public.shards VALUES (30, 1);
INSERT INTO public.shards VALUES (31, 1);
INSERT INTO public.shards VALUES (32, 1);
INSERT INTO public.shards VALUES (33, 1);
INSERT INTO public.shards VALUES (34, 1);
INSERT INTO public.shards VALUES (35, 1);
INSERT INTO public.shards VALUES (36, 1);
INSERT INTO public.shards VALUES (37, 1);
INSERT INTO public.shards VALUES (38, 1);
INSERT INTO public.shards VALUES (39, 1);
INSERT INTO public.shards VALUES (40, 1);
INSERT INTO public.shards VALUES (41, 1);
INSERT INTO public.shards VALUES (42, 1);
INSERT INTO public.shards VALUES (43, 1);
INSERT INTO public.shards VALUES (44, 1);
INSERT INTO public.shards VALUES (45, 1);
INSERT INTO public.shards VALUES (46, 1);
INSERT INTO public.shards VALUES (47, 1);
INSERT INTO public.shards VALUES (48, 1);
INSERT INTO public.shards VALUES (49, 1);
INSERT INTO public.shards VALUES (50, 1);
INSERT INTO public.shards VALUES (51, 1);
INSERT INTO public.shards VALUES (52, 1);
INSERT INTO public.shards VALUES (53, 1);
INSERT INTO public.shards VALUES (54, 1);
INSERT INTO public.shards VALUES (55, 1);
INSERT INTO public.shards VALUES (56, 1);
INSERT INTO public.shards VALUES (57, 1);
INSERT INTO public.shards VALUES (58, 1);
INSERT INTO public.shards VALUES (59, 1);
INSERT INTO public.shards VALUES (60, 1);
INSERT INTO public.shards VALUES (61, 1);
INSERT INTO public.shards VALUES (62, 1);
INSERT INTO public.shards VALUES (63, 1);
INSERT INTO public.shards VALUES (64, 1);
INSERT INTO public.shards VALUES (65, 1);
INSERT INTO public.shards VALUES (66, 1);
INSERT INTO public.shards VALUES (67, 1);
INSERT INTO public.shards VALUES (68, 1);
INSERT INTO public.shards VALUES (69, 1);
INSERT INTO public.shards VALUES (70, 1);
INSERT INTO public.shards VALUES (71, 1);
INSERT INTO public.shards VALUES (72, 1);
INSERT INTO public.shards VALUES (73, 1);
INSERT INTO public.shards VALUES (74, 1);
INSERT INTO public.shards VALUES (75, 1);
INSERT INTO public.shards VALUES (76, 1);
INSERT INTO public.shards VALUES (77, 1);
INSERT INTO public.shards VALUES (78, 1);
INSERT INTO public.shards VALUES (79, 1);
INSERT INTO public.shards VALUES (80, 1);
INSERT INTO public.shards VALUES (81, 1);
INSERT INTO public.shards VALUES (82, 1);
INSERT INTO public.shards VALUES (83, 1);
INSERT INTO public.shards VALUES (84, 1);
INSERT INTO public.shards VALUES (85, 1);
INSERT INTO public.shards VALUES (86, 1);
INSERT INTO public.shards VALUES (87, 1);
INSERT INTO public.shards VALUES (88, 1);
INSERT INTO public.shards VALUES (89, 1);
INSERT INTO public.shards VALUES (90, 1);
INSERT INTO public.shards VALUES (91, 1);
INSERT INTO public.shards VALUES (92, 1);
INSERT INTO public.shards VALUES (93, 1);
INSERT INTO public.shards VALUES (94, 1);
INSERT INTO public.shards VALUES (95, 1);
INSERT INTO public.shards VALUES (96, 1);
INSERT INTO public.shards VALUES (97, 1);
INSERT INTO public.shards VALUES (98, 1);
INSERT INTO public.shards VALUES (99, 1);
INSERT INTO public.shards VALUES (100, 1);
INSERT INTO public.shards VALUES (101, 1);
INSERT INTO public.shards VALUES (102, 1);
INSERT INTO public.shards VALUES (103, 1);
INSERT INTO public.shards VALUES (104, 1);
INSERT INTO public.shards VALUES (105, 1);
INSERT INTO public.shards VALUES (106, 1);
INSERT INTO public.shards VALUES (107, 1);
INSERT INTO public.shards VALUES (108, 1);
INSERT INTO public.shards VALUES (109, 1);
INSERT INTO public.shards VALUES (110, 1);
INSERT INTO public.shards VALUES (111, 1);
INSERT INTO public.shards VALUES (112, 1);
INSERT INTO public.shards VALUES (113, 1);
INSERT INTO public.shards VALUES (114, 1);
INSERT INTO public.shards VALUES (115, 1);
INSERT INTO public.shards VALUES (116, 1);
INSERT INTO public.shards VALUES (117, 1);
INSERT INTO public.shards VALUES (118, 1);
INSERT INTO public.shards VALUES (119, 1);
INSERT INTO public.shards VALUES (120, 1);
INSERT INTO public.shards VALUES (121, 1);
INSERT INTO public.shards VALUES (122, 1);
INSERT INTO public.shards VALUES (123, 1);
INSERT INTO public.shards VALUES (124, 1);
INSERT INTO public.shards VALUES (125, 1);
INSERT INTO public.shards VALUES (126, 1);
INSERT INTO public.shards VALUES (127, 1);
INSERT INTO public.shards VALUES (128, 1);
INSERT INTO public.shards VALUES (129, 1);
INSERT INTO public.shards VALUES (130, 1);
INSERT INTO public.shards VALUES (131, 1);
INSERT INTO public.shards VALUES (132, 1);
INSERT INTO public.shards VALUES (133, 1);
INSERT INTO public.shards VALUES (134, 1);
INSERT INTO public.shards VALUES (135, 1);
INSERT INTO public.shards VALUES (136, 1);
INSERT INTO public.shards VALUES (137, 1);
INSERT INTO public.shards VALUES (138, 1);
INSERT INTO public.shards VALUES (139, 1);
INSERT INTO public.shards VALUES (140, 1);
INSERT INTO public.shards VALUES (141, 1);
INSERT INTO public.shards VALUES (142, 1);
INSERT INTO public.shards VALUES (143, 1);
INSERT INTO public.shards VALUES (144, 1);
INSERT INTO public.shards VALUES (145, 1);
INSERT INTO public.shards VALUES (146, 1);
INSERT INTO public.shards VALUES (147, 1);
INSERT INTO public.shards VALUES (148, 1);
INSERT INTO public.shards VALUES (149, 1);
INSERT INTO public.shards VALUES (150, 1);
INSERT INTO public.shards VALUES (151, 1);
INSERT INTO public.shards VALUES (152, 1);
INSERT INTO public.shards VALUES (153, 1);
INSERT INTO public.shards VALUES (154, 1);
INSERT INTO public.shards VALUES (155, 1);
INSERT INTO public.shards VALUES (156, 1);
INSERT INTO public.shards VALUES (157, 1);
INSERT INTO public.shards VALUES (158, 1);
INSERT INTO public.shards VALUES (159, 1);
INSERT INTO public.shards VALUES (160, 1);
INSERT INTO public.shards VALUES (161, 1);
INSERT INTO public.shards VALUES (162, 1);
INSERT INTO public.shards VALUES (163, 1);
INSERT INTO public.shards VALUES (164, 1);
INSERT INTO public.shards VALUES (165, 1);
INSERT INTO public.shards VALUES (166, 1);
INSERT INTO public.shards VALUES (167, 1);
INSERT INTO public.shards VALUES (168, 1);
INSERT INTO public.shards VALUES (169, 1);
INSERT INTO public.shards VALUES (170, 1);
INSERT INTO public.shards VALUES (171, 1);
INSERT INTO public.shards VALUES (172, 1);
INSERT INTO public.shards VALUES (173, 1);
INSERT INTO public.shards VALUES (174, 1);
INSERT INTO public.shards VALUES (175, 1);
INSERT INTO public.shards VALUES (176, 1);
INSERT INTO public.shards VALUES (177, 1);
INSERT INTO public.shards VALUES (178, 1);
INSERT INTO public.shards VALUES (179, 1);
INSERT INTO public.shards VALUES (180, 1);
INSERT INTO public.shards VALUES (181, 1);
INSERT INTO public.shards VALUES (182, 1);
INSERT INTO public.shards VALUES (183, 1);
INSERT INTO public.shards VALUES (184, 1);
INSERT INTO public.shards VALUES (185, 1);
INSERT INTO public.shards VALUES (186, 1);
INSERT INTO public.shards VALUES (187, 1);
INSERT INTO public.shards VALUES (188, 1);
INSERT INTO public.shards VALUES (189, 1);
INSERT INTO public.shards VALUES (190, 1);
INSERT INTO public.shards VALUES (191, 1);
INSERT INTO public.shards VALUES (192, 1);
INSERT INTO public.shards VALUES (193, 1);
INSERT INTO public.shards VALUES (194, 1);
INSERT INTO public.shards VALUES (195, 1);
INSERT INTO public.shards VALUES (196, 1);
INSERT INTO public.shards VALUES (197, 1);
INSERT INTO public.shards VALUES (198, 1);
INSERT INTO public.shards VALUES (199, 1);
INSERT INTO public.shards VALUES (200, 1);
INSERT INTO public.shards VALUES (201, 1);
INSERT INTO public.shards VALUES (202, 1);
INSERT INTO public.shards VALUES (203, 1);
INSERT INTO public.shards VALUES (204, 1);
INSERT INTO public.shards VALUES (205, 1);
INSERT INTO public.shards VALUES (206, 1);
INSERT INTO public.shards VALUES (207, 1);
INSERT INTO public.shards VALUES (208, 1);
INSERT INTO public.shards VALUES (209, 1);
INSERT INTO public.shards VALUES (210, 1);
INSERT INTO public.shards VALUES (211, 1);
INSERT INTO public.shards VALUES (212, 1);
INSERT INTO public.shards VALUES (213, 1);
INSERT INTO public.shards VALUES (214, 1);
INSERT INTO public.shards VALUES (215, 1);
INSERT INTO public.shards VALUES (216, 1);
INSERT INTO public.shards VALUES (217, 1);
INSERT INTO public.shards VALUES (218, 1);
INSERT INTO public.shards VALUES (219, 1);
INSERT INTO public.shards VALUES (220, 1);
INSERT INTO public.shards VALUES (221, 1);
INSERT INTO public.shards VALUES (222, 1);
INSERT INTO public.shards VALUES (223, 1);
INSERT INTO public.shards VALUES (224, 1);
INSERT INTO public.shards VALUES (225, 1);
INSERT INTO public.shards VALUES (226, 1);
INSERT INTO public.shards VALUES (227, 1);
INSERT INTO public.shards VALUES (228, 1);
INSERT INTO public.shards VALUES (229, 1);
INSERT INTO public.shards VALUES (230, 1);
INSERT INTO public.shards VALUES (231, 1);
INSERT INTO public.shards VALUES (232, 1);
INSERT INTO public.shards VALUES (233, 1);
INSERT INTO public.shards VALUES (234, 1);
INSERT INTO public.shards VALUES (235, 1);
INSERT INTO public.shards VALUES (236, 1);
INSERT INTO public.shards VALUES (237, 1);
INSERT INTO public.shards VALUES (238, 1);
INSERT INTO public.shards VALUES (239, 1);
INSERT INTO public.shards VALUES (240, 1);
INSERT INTO public.shards VALUES (241, 1);
INSERT INTO public.shards VALUES (242, 1);
INSERT INTO public.shards VALUES (243, 1);
INSERT INTO public.shards VALUES (244, 1);
INSERT INTO public.shards VALUES (245, 1);
INSERT INTO public.shards VALUES (246, 1);
INSERT INTO public.shards VALUES (247, 1);
INSERT INTO public.shards VALUES (248, 1);
INSERT INTO public.shards VALUES (249, 1);
INSERT INTO public.shards VALUES (250, 1);
INSERT INTO public.shards VALUES (251, 1);
INSERT INTO public.shards VALUES (252, 1);
INSERT INTO public.shards VALUES (253, 1);
INSERT INTO public.shards VALUES (254, 1);
INSERT INTO public.shards VALUES (255, 1);
INSERT INTO public.task_options VALUES (1, '{"name":"items","threads":50,"per_host":2,"delay":0.0,"timeout":10.0,"retries":0,"keep":null,"parser":"lexbor","no_robots":false,"max_size":10485760,"headers":{},"user_agent":"scraperd/0.1.0","cookies":null,"proxy":null,"proxies":null,"ca_file":null,"insecure":false,"column":null,"url_template":null,"fields":{"tea":"css:a","price":"css:b"},"each":"li","depth":null,"links":null,"scope":"host","include":[],"exclude":[],"max_pages":null,"outside":false,"sitemap":false,"keep_pages":false,"offline":false,"from":null,"on_complete":null,"preset":null}');
INSERT INTO public.task_options VALUES (2, '{"name":"crawl","threads":50,"per_host":2,"delay":0.0,"timeout":10.0,"retries":0,"keep":null,"parser":"lexbor","no_robots":false,"max_size":10485760,"headers":{"X-Key":"secret"},"user_agent":"scraperd/0.1.0","cookies":null,"proxy":null,"proxies":null,"ca_file":null,"insecure":false,"column":null,"url_template":null,"fields":{"links[]":"css:a"},"each":null,"depth":1,"links":null,"scope":"host","include":[],"exclude":[],"max_pages":null,"outside":false,"sitemap":false,"keep_pages":true,"offline":false,"from":null,"on_complete":null,"preset":null}');
INSERT INTO public.task_options VALUES (3, '{"name":"table","threads":50,"per_host":2,"delay":0.0,"timeout":10.0,"retries":0,"keep":null,"parser":"lexbor","no_robots":false,"max_size":10485760,"headers":{},"user_agent":"scraperd/0.1.0","cookies":null,"proxy":null,"proxies":null,"ca_file":null,"insecure":false,"column":null,"url_template":null,"fields":{},"each":null,"depth":null,"links":null,"scope":"host","include":[],"exclude":[],"max_pages":null,"outside":false,"sitemap":false,"keep_pages":false,"offline":false,"from":null,"on_complete":null,"preset":null}');
INSERT INTO public.task_options VALUES (4, '{"name":"working","threads":50,"per_host":1,"delay":0.0,"timeout":600.0,"retries":0,"keep":null,"parser":"lexbor","no_robots":false,"max_size":10485760,"headers":{},"user_agent":"scraperd/0.1.0","cookies":null,"proxy":null,"proxies":null,"ca_file":null,"insecure":false,"column":null,"url_template":null,"fields":{},"each":null,"depth":null,"links":null,"scope":"host","include":[],"exclude":[],"max_pages":null,"outside":false,"sitemap":false,"keep_pages":false,"offline":false,"from":null,"on_complete":null,"preset":null}');
INSERT INTO public.task_options VALUES (5, '{"name":"paused","threads":50,"per_host":1,"delay":0.0,"timeout":600.0,"retries":0,"keep":null,"parser":"lexbor","no_robots":false,"max_size":10485760,"headers":{},"user_agent":"scraperd/0.1.0","cookies":null,"proxy":null,"proxies":null,"ca_file":null,"insecure":false,"column":null,"url_template":null,"fields":{},"each":null,"depth":null,"links":null,"scope":"host","include":[],"exclude":[],"max_pages":null,"outside":false,"sitemap":false,"keep_pages":false,"offline":false,"from":null,"on_complete":null,"preset":null}');
INSERT INTO public.task_options VALUES (6, '{"name":"stopped","threads":50,"per_host":2,"delay":0.0,"timeout":10.0,"retries":0,"keep":null,"parser":"lexbor","no_robots":false,"max_size":10485760,"headers":{},"user_agent":"scraperd/0.1.0","cookies":null,"proxy":null,"proxies":null,"ca_file":null,"insecure":false,"column":null,"url_template":null,"fields":{},"each":null,"depth":null,"links":null,"scope":"host","include":[],"exclude":[],"max_pages":null,"outside":false,"sitemap":false,"keep_pages":false,"offline":false,"from":null,"on_complete":null,"preset":null}');
INSERT INTO public.task_options VALUES (7, '{"name":"waiting","threads":50,"per_host":2,"delay":0.0,"timeout":10.0,"retries":0,"keep":null,"parser":"lexbor","no_robots":false,"max_size":10485760,"headers":{},"user_agent":"scraperd/0.1.0","cookies":null,"proxy":null,"proxies":null,"ca_file":null,"insecure":false,"column":null,"url_template":null,"fields":{},"each":null,"depth":null,"links":null,"scope":"host","include":[],"exclude":[],"max_pages":null,"outside":false,"sitemap":false,"keep_pages":false,"offline":false,"from":null,"on_complete":null,"preset":null}');
INSERT INTO public.task_options VALUES (8, '{"name":"chained","threads":50,"per_host":2,"delay":0.0,"timeout":10.0,"retries":2,"keep":null,"parser":"lexbor","no_robots":false,"max_size":10485760,"headers":{},"user_agent":"scraperd/0.1.0","cookies":null,"proxy":null,"proxies":null,"ca_file":null,"insecure":false,"column":null,"url_template":null,"fields":{},"each":null,"depth":null,"links":null,"scope":"host","include":[],"exclude":[],"max_pages":null,"outside":false,"sitemap":false,"keep_pages":false,"offline":false,"from":"6:url","on_complete":null,"preset":null}');
INSERT INTO public.tasks VALUES (1, 'listed', 'completed', 'items', NULL, 0, NULL, NULL, NULL, '{"id":1,"name":"items","stage":"listed","status":"completed","extra_slot":false,"owner":null,"waits_for":null,"generation":0,"clearing":false,"total":1,"done":1,"errors":{},"empty_fields":{},"skipped_links":{},"input_columns":[],"busiest":{},"witnesses":[],"last_n":1,"last_ticket":1,"last_arrival":1,"last_event":3,"created_at":1798275008,"started_at":1798275008,"completed_at":1798275008,"expires":null}');
INSERT INTO public.tasks VALUES (5, 'listed', 'paused', 'paused', 2, 0, NULL, NULL, NULL, '{"id":5,"name":"paused","stage":"listed","status":"paused","extra_slot":false,"owner":null,"waits_for":null,"generation":0,"clearing":false,"total":6,"done":3,"errors":{},"empty_fields":{},"skipped_links":{},"input_columns":[],"busiest":{"3622998834329763344":["127.0.2.2",3]},"witnesses":[["127.0.2.2","127.0.2.2",36957,false]],"last_n":6,"last_ticket":6,"last_arrival":3,"last_event":3,"created_at":1798275009,"started_at":1798275009,"completed_at":null,"expires":null}');
INSERT INTO public.tasks VALUES (2, 'listed', 'completed', 'crawl', NULL, 0, NULL, NULL, NULL, '{"id":2,"name":"crawl","stage":"listed","status":"completed","extra_slot":false,"owner":null,"waits_for":null,"generation":0,"clearing":false,"total":4,"done":4,"errors":{},"empty_fields":{"links":3},"skipped_links":{},"input_columns":[],"busiest":{},"witnesses":[],"last_n":4,"last_ticket":4,"last_arrival":4,"last_event":3,"created_at":1798275008,"started_at":1798275008,"completed_at":1798275008,"expires":null}');
INSERT INTO public.tasks VALUES (4, 'listed', 'work', 'working', 1, 0, NULL, NULL, NULL, '{"id":4,"name":"working","stage":"listed","status":"work","extra_slot":false,"owner":null,"waits_for":null,"generation":0,"clearing":false,"total":6,"done":3,"errors":{},"empty_fields":{},"skipped_links":{},"input_columns":[],"busiest":{"6213130382240253143":["127.0.2.1",3]},"witnesses":[["127.0.2.1","127.0.2.1",33613,false]],"last_n":6,"last_ticket":6,"last_arrival":3,"last_event":2,"created_at":1798275009,"started_at":1798275009,"completed_at":null,"expires":null}');
INSERT INTO public.tasks VALUES (3, 'listed', 'completed', 'table', NULL, 0, NULL, NULL, NULL, '{"id":3,"name":"table","stage":"listed","status":"completed","extra_slot":false,"owner":null,"waits_for":null,"generation":0,"clearing":false,"total":4,"done":1,"errors":{"bad_url":1,"http":1,"connect":1},"empty_fields":{},"skipped_links":{},"input_columns":["sku"],"busiest":{},"witnesses":[],"last_n":4,"last_ticket":4,"last_arrival":4,"last_event":3,"created_at":1798275008,"started_at":1798275008,"completed_at":1798275009,"expires":null}');
INSERT INTO public.tasks VALUES (6, 'listed', 'stopped', 'stopped', 3, 0, NULL, NULL, NULL, '{"id":6,"name":"stopped","stage":"listed","status":"stopped","extra_slot":false,"owner":null,"waits_for":null,"generation":0,"clearing":false,"total":3,"done":0,"errors":{},"empty_fields":{},"skipped_links":{},"input_columns":[],"busiest":{"6213130382240253143":["127.0.2.1",3]},"witnesses":[],"last_n":3,"last_ticket":3,"last_arrival":0,"last_event":1,"created_at":1798275010,"started_at":null,"completed_at":null,"expires":null}');
INSERT INTO public.tasks VALUES (7, 'listed', 'waitSlot', 'waiting', 4, 0, NULL, NULL, NULL, '{"id":7,"name":"waiting","stage":"listed","status":"waitSlot","extra_slot":false,"owner":null,"waits_for":null,"generation":0,"clearing":false,"total":2,"done":0,"errors":{},"empty_fields":{},"skipped_links":{},"input_columns":[],"busiest":{"6213130382240253143":["127.0.2.1",2]},"witnesses":[],"last_n":2,"last_ticket":2,"last_arrival":0,"last_event":1,"created_at":1798275010,"started_at":null,"completed_at":null,"expires":null}');
INSERT INTO public.tasks VALUES (8, 'listed', 'waitSlot', 'chained', 5, 0, 6, NULL, NULL, '{"id":8,"name":"chained","stage":"listed","status":"waitSlot","extra_slot":false,"owner":null,"waits_for":6,"generation":0,"clearing":false,"total":0,"done":0,"errors":{},"empty_fields":{},"skipped_links":{},"input_columns":[],"busiest":{},"witnesses":[],"last_n":0,"last_ticket":0,"last_arrival":0,"last_event":1,"created_at":1798275010,"started_at":null,"completed_at":null,"expires":null}');
INSERT INTO public.urls VALUES (1, 1, '["http://127.0.2.1:33613/shop"]', NULL);
INSERT INTO public.urls VALUES (2, 1, '["http://127.0.2.1:33613/shop"]', NULL);
INSERT INTO public.urls VALUES (2, 2, '["http://127.0.2.1:33613/page/tea-0",false,[1,"http://127.0.2.1:33613/shop","page","http://127.0.2.1:33613",["127.0.2.1"]]]', NULL);
INSERT INTO public.urls VALUES (2, 3, '["http://127.0.2.1:33613/page/tea-1",false,[1,"http://127.0.2.1:33613/shop","page","http://127.0.2.1:33613",["127.0.2.1"]]]', NULL);
INSERT INTO public.urls VALUES (2, 4, '["http://127.0.2.1:33613/page/tea-2",false,[1,"http://127.0.2.1:33613/shop","page","http://127.0.2.1:33613",["127.0.2.1"]]]', NULL);
INSERT INTO public.urls VALUES (3, 1, '["http://127.0.2.1:33613/old"]', '{"sku":"007"}');
INSERT INTO public.urls VALUES (3, 2, '["http://127.0.2.1:1/"]', '{"sku":"8"}');
INSERT INTO public.urls VALUES (3, 3, '["no url"]', '{"sku":"9"}');
INSERT INTO public.urls VALUES (3, 4, '["http://127.0.2.1:33613/gone"]', '{"sku":"10"}');
INSERT INTO public.urls VALUES (4, 1, '["http://127.0.2.1:33613/page/working-0"]', NULL);
INSERT INTO public.urls VALUES (4, 2, '["http://127.0.2.1:33613/page/working-1"]', NULL);
INSERT INTO public.urls VALUES (4, 3, '["http://127.0.2.1:33613/page/working-2"]', NULL);
INSERT INTO public.urls VALUES (4, 4, '["http://127.0.2.1:33613/page/working-3"]', NULL);
INSERT INTO public.urls VALUES (4, 5, '["http://127.0.2.1:33613/page/working-4"]', NULL);
INSERT INTO public.urls VALUES (4, 6, '["http://127.0.2.1:33613/page/working-5"]', NULL);
INSERT INTO public.urls VALUES (5, 1, '["http://127.0.2.2:36957/page/paused-0"]', NULL);
INSERT INTO public.urls VALUES (5, 2, '["http://127.0.2.2:36957/page/paused-1"]', NULL);
INSERT INTO public.urls VALUES (5, 3, '["http://127.0.2.2:36957/page/paused-2"]', NULL);
INSERT INTO public.urls VALUES (5, 4, '["http://127.0.2.2:36957/page/paused-3"]', NULL);
INSERT INTO public.urls VALUES (5, 5, '["http://127.0.2.2:36957/page/paused-4"]', NULL);
INSERT INTO public.urls VALUES (5, 6, '["http://127.0.2.2:36957/page/paused-5"]', NULL);
INSERT INTO public.urls VALUES (6, 1, '["http://127.0.2.1:33613/page/1-0"]', NULL);
INSERT INTO public.urls VALUES (6, 2, '["http://127.0.2.1:33613/page/1-1"]', NULL);
INSERT INTO public.urls VALUES (6, 3, '["http://127.0.2.1:33613/page/1-2"]', NULL);
INSERT INTO public.urls VALUES (7, 1, '["http://127.0.2.1:33613/page/1-0"]', NULL);
INSERT INTO public.urls VALUES (7, 2, '["http://127.0.2.1:33613/page/1-1"]', NULL);
ALTER TABLE ONLY public.chores
    ADD CONSTRAINT chores_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (task, id);
ALTER TABLE ONLY public.hosts
    ADD CONSTRAINT hosts_pkey PRIMARY KEY (host);
ALTER TABLE ONLY public.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pages
    ADD CONSTRAINT pages_pkey PRIMARY KEY (task, n);
ALTER TABLE ONLY public.pending
    ADD CONSTRAINT pending_pkey PRIMARY KEY (task, host, ticket);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT results_pkey PRIMARY KEY (task, n);
ALTER TABLE ONLY public.seen
    ADD CONSTRAINT seen_pkey PRIMARY KEY (task, key);
ALTER TABLE ONLY public.shards
    ADD CONSTRAINT shards_pkey PRIMARY KEY (shard);
ALTER TABLE ONLY public.task_options
    ADD CONSTRAINT task_options_pkey PRIMARY KEY (task);
ALTER TABLE ONLY public.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.urls
    ADD CONSTRAINT urls_pkey PRIMARY KEY (task, n);
CREATE INDEX hosts_by_rest ON public.hosts USING btree (rest_until);
CREATE INDEX results_by_arrival ON public.results USING btree (task, arrival) WHERE (arrival > 0);
CREATE INDEX tasks_by_name ON public.tasks USING btree (name);
CREATE INDEX tasks_by_status ON public.tasks USING btree (stage, status, place);
ALTER TABLE ONLY public.shards
    ADD CONSTRAINT shards_node_fkey FOREIGN KEY (node) REFERENCES public.nodes(id) ON DELETE SET NULL;
