-- What pg_dump --inserts made of a database of format 3, without its comments.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.deltaplan_formats (
    format bigint NOT NULL
);
CREATE TABLE public.deltaplan_names (
    name_key text NOT NULL,
    player_id text NOT NULL,
    name text NOT NULL,
    source bigint NOT NULL
);
CREATE TABLE public.deltaplan_placings (
    player_id text NOT NULL,
    "position" bigint NOT NULL,
    board text NOT NULL,
    has_won bigint NOT NULL,
    score double precision NOT NULL,
    mean_change double precision NOT NULL,
    deviation_change double precision NOT NULL
);
CREATE TABLE public.deltaplan_players (
    player_id text NOT NULL,
    rated_key bigint DEFAULT 0 NOT NULL,
    last_key bigint DEFAULT 0 NOT NULL,
    reserved_at bigint DEFAULT 0 NOT NULL,
    waited_ms bigint DEFAULT 0 NOT NULL,
    no_shows bigint DEFAULT 0 NOT NULL,
    penalty_until bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.deltaplan_rating_counts (
    rules text NOT NULL,
    ladder text NOT NULL,
    mode text NOT NULL,
    season text NOT NULL,
    rating bigint NOT NULL,
    players bigint NOT NULL
);
CREATE TABLE public.deltaplan_ratings (
    rules text NOT NULL,
    ladder text NOT NULL,
    mode text NOT NULL,
    season text NOT NULL,
    player_id text NOT NULL,
    mean double precision NOT NULL,
    deviation double precision NOT NULL,
    rating bigint NOT NULL,
    played bigint NOT NULL,
    wins bigint NOT NULL
);
CREATE TABLE public.deltaplan_sanctions (
    kind text NOT NULL,
    subject text NOT NULL,
    "position" bigint NOT NULL,
    reason text NOT NULL,
    ends_at bigint NOT NULL
);
CREATE TABLE public.deltaplan_servers (
    id bigint NOT NULL,
    address text NOT NULL,
    started_at bigint NOT NULL,
    seen_at bigint NOT NULL,
    site bytea NOT NULL,
    report text NOT NULL
);
CREATE TABLE public.deltaplan_zones (
    code bigint NOT NULL,
    server bigint NOT NULL,
    name text NOT NULL,
    state text NOT NULL,
    claimed_at bigint NOT NULL,
    lost_at bigint NOT NULL
);
CREATE TABLE public.feed (
    last_position bigint NOT NULL,
    last_sanction bigint DEFAULT 0 NOT NULL,
    backfilled bigint DEFAULT 0 NOT NULL,
    backfill_until bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.journals (
    match_key bigint NOT NULL,
    start bigint NOT NULL,
    records bytea NOT NULL
);
CREATE TABLE public.matches (
    match_key bigint NOT NULL,
    zone text NOT NULL,
    server bigint NOT NULL,
    epoch bigint NOT NULL,
    strikes bigint NOT NULL,
    status bytea NOT NULL,
    length bigint NOT NULL,
    touched_at bigint NOT NULL,
    ended_at bigint NOT NULL,
    snapshot_at bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.results (
    "position" bigint NOT NULL,
    match_id text NOT NULL,
    match_key bigint NOT NULL,
    document text NOT NULL,
    is_void bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.standings (
    rules text NOT NULL,
    version text NOT NULL,
    mode text NOT NULL,
    team_size bigint NOT NULL,
    season text NOT NULL,
    player_id text NOT NULL,
    name text NOT NULL,
    played bigint NOT NULL,
    wins bigint NOT NULL,
    best_score double precision NOT NULL
);
CREATE TABLE public.tickets (
    id text NOT NULL,
    zone text NOT NULL,
    pilot_id text NOT NULL,
    player_id text NOT NULL,
    used_at bigint NOT NULL
);
INSERT INTO public.deltaplan_formats VALUES (2);
INSERT INTO public.deltaplan_formats VALUES (3);
INSERT INTO public.deltaplan_names VALUES ('bob', 'player1', 'Bob', 1);
INSERT INTO public.deltaplan_names VALUES ('ann', 'player0', 'Ann', 1);
INSERT INTO public.deltaplan_placings VALUES ('player1', 1798894137793, '["vault","1","duel",2,"1"]', 1, 0, 79.05694150420959, -8.034810510293596);
INSERT INTO public.deltaplan_placings VALUES ('player0', 1798894137793, '["vault","1","duel",2,"1"]', 0, 0, -79.05694150420959, -8.034810510293596);
INSERT INTO public.deltaplan_players VALUES ('player0', 7536216538896736273, 7536216538896736273, 1798894140108, 2277, 0, 0);
INSERT INTO public.deltaplan_players VALUES ('player1', 7536216538896736273, 7536216538896736273, 1798894140108, 2277, 0, 0);
INSERT INTO public.deltaplan_rating_counts VALUES ('vault', '', 'duel', '1', 1095, 1);
INSERT INTO public.deltaplan_rating_counts VALUES ('vault', '', 'duel', '1', 937, 1);
INSERT INTO public.deltaplan_ratings VALUES ('vault', '', 'duel', '1', 'player1', 1579.0569415042096, 241.9651894897064, 1095, 1, 1);
INSERT INTO public.deltaplan_ratings VALUES ('vault', '', 'duel', '1', 'player0', 1420.9430584957904, 241.9651894897064, 937, 1, 0);
INSERT INTO public.feed VALUES (1798894137793, 0, 0, 0);
INSERT INTO public.journals VALUES (588586919004579738, 0, '\xa70112a4010a20a2d986831ea0d4dcd8269475d400ef73a5c482ae18722833867b06a8ac8da83f12057661756c741a013122261b00000304057075727365020e04046d6f646504046475656c04097465616d5f73697a6502022a250a01341203426f6220012a10fa16f494ab7c96a2fe353dfe27bb3baa3207706c61796572312a250a01331203416e6e20012a10d0f2e1dedada39ea5a5d3097611090ad3207706c61796572303003ac012aa9010a9d011b000002040573746174651b00000704057075727365020e040563656c6c731b0000000404746167731c0000040970726573656e6365731c000004047475726e0200040477696e640500000000000000000407736563726574731c000204197365637265742d37313533363839363935383532353136343104187365637265742d3931373534383138343837393038353539040674696d6572731c000011a30b1fb70ab1ab73');
INSERT INTO public.journals VALUES (588586919004579738, 343, '\x28081e1a2410011a03656e6422031c00002a0d097ee3adce226c0d00281e300131becb0d51b92c4b431f081e2a1b0a10ff07ff140705e11b8542a6371941000011becb0d51b92c4b43a501081e3aa0010a1092f715f496b07b78c00662191e0dc80b1220a2d986831ea0d4dcd8269475d400ef73a5c482ae18722833867b06a8ac8da83f180522681b00000704076f7574636f6d65040866696e69736865640406726561736f6e04000406706c616365731c000202020204040673636f7265731c00020200020004057075727365020e04047469636b023c040468617368041034333462326362393531306463626265');
INSERT INTO public.journals VALUES (7536216538896736273, 0, '\xa70112a4010a2065b27aa6cbc573ec9e572af2e3dbb91ce59193ba57fd13603001c549a1bcbef312057661756c741a013122261b00000304057075727365020e04046d6f646504046475656c04097465616d5f73697a6502022a250a01381203426f6220012a1028c8801da95bcec493312b3cc33e3ecb3207706c61796572312a250a01371203416e6e20012a10fbd49d03855004b61bdc2ec1682833423207706c61796572303003ad012aaa010a9e011b000002040573746174651b00000704057075727365020e040563656c6c731b0000000404746167731c0000040970726573656e6365731c000004047475726e0200040477696e640500000000000000000407736563726574731c000204197365637265742d32323930313339323231393830303333343504197365637265742d313332303133383231313730333933333031040674696d6572731c0000116ebdce14ce402c33');
INSERT INTO public.matches VALUES (588586919004579738, '0ed8901b11c9bf437377a471f911b52b', -2173702589575696288, 2, 0, '\x100122057661756c742a013132261b00000304057075727365020e04046d6f646504046475656c04097465616d5f73697a650202600182015d0a046475656c100120012a230a07706c61796572311203426f62190000000000709740210000000000406f4028d00f2a230a07706c61796572301203416e6e190000000000709740210000000000406f4028d00f3201313a0432313537', 583, 1798894136674, 1798894137793, 0);
INSERT INTO public.matches VALUES (7536216538896736273, '8947ec46f7424f2b2f74bf445c384c06', -2173702589575696288, 2, 0, '\x100122057661756c742a013132261b00000304057075727365020e04046d6f646504046475656c04097465616d5f73697a650202600182015d0a046475656c100120012a230a07706c61796572311203426f621976a9df4e3aac9840216c9711d5e23e6e40288e112a230a07706c61796572301203416e6e198a5620b1c5339640216c9711d5e23e6e4028d20e3201313a0433313034', 344, 1798894141425, 0, 0);
INSERT INTO public.results VALUES (1798894137793, '92f715f496b07b78c00662191e0dc80b', 588586919004579738, '{"cursor":1798894137793,"ended_at":"2027-01-02T12:48:57.793Z","season":"1","match_id":"92f715f496b07b78c00662191e0dc80b","rules":"vault","version":"1","mode":"duel","team_size":2,"is_ranked":true,"unranked_reason":"","ladder":{"rules":"vault","ladder":"","mode":"duel","season":"1"},"players":[{"player_id":"player1","name":"Bob","presence":"present","place":1,"score":0.0,"rating":1095,"rating_change":95},{"player_id":"player0","name":"Ann","presence":"present","place":2,"score":0.0,"rating":937,"rating_change":-63}],"options":{"mode":"duel","purse":7,"team_size":1},"result":{"hash":"434b2cb9510dcbbe","outcome":"finished","places":[1,2],"purse":7,"reason":"","scores":[0,0],"tick":30}}', 0);
INSERT INTO public.standings VALUES ('vault', '1', 'duel', 2, '1', 'player1', 'Bob', 1, 1, 0);
INSERT INTO public.standings VALUES ('vault', '1', 'duel', 2, '1', 'player0', 'Ann', 1, 0, 0);
ALTER TABLE ONLY public.deltaplan_formats
    ADD CONSTRAINT deltaplan_formats_pkey PRIMARY KEY (format);
ALTER TABLE ONLY public.deltaplan_names
    ADD CONSTRAINT deltaplan_names_pkey PRIMARY KEY (name_key);
ALTER TABLE ONLY public.deltaplan_names
    ADD CONSTRAINT deltaplan_names_player_id_key UNIQUE (player_id);
ALTER TABLE ONLY public.deltaplan_placings
    ADD CONSTRAINT deltaplan_placings_pkey PRIMARY KEY (player_id, "position");
ALTER TABLE ONLY public.deltaplan_players
    ADD CONSTRAINT deltaplan_players_pkey PRIMARY KEY (player_id);
ALTER TABLE ONLY public.deltaplan_rating_counts
    ADD CONSTRAINT deltaplan_rating_counts_pkey PRIMARY KEY (rules, ladder, mode, season, rating);
ALTER TABLE ONLY public.deltaplan_ratings
    ADD CONSTRAINT deltaplan_ratings_pkey PRIMARY KEY (rules, ladder, mode, season, player_id);
ALTER TABLE ONLY public.deltaplan_sanctions
    ADD CONSTRAINT deltaplan_sanctions_pkey PRIMARY KEY (kind, subject);
ALTER TABLE ONLY public.deltaplan_sanctions
    ADD CONSTRAINT deltaplan_sanctions_position_key UNIQUE ("position");
ALTER TABLE ONLY public.deltaplan_servers
    ADD CONSTRAINT deltaplan_servers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.deltaplan_zones
    ADD CONSTRAINT deltaplan_zones_pkey PRIMARY KEY (code);
ALTER TABLE ONLY public.journals
    ADD CONSTRAINT journals_pkey PRIMARY KEY (match_key, start);
ALTER TABLE ONLY public.matches
    ADD CONSTRAINT matches_pkey PRIMARY KEY (match_key);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT results_match_id_key UNIQUE (match_id);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT results_match_key_key UNIQUE (match_key);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT results_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.standings
    ADD CONSTRAINT standings_pkey PRIMARY KEY (rules, version, mode, team_size, season, player_id);
ALTER TABLE ONLY public.tickets
    ADD CONSTRAINT tickets_pkey PRIMARY KEY (id);
CREATE INDEX deltaplan_ratings_by_rank ON public.deltaplan_ratings USING btree (rules, ladder, mode, season, rating DESC, player_id);
CREATE INDEX deltaplan_standings_by_score ON public.standings USING btree (rules, version, mode, team_size, season, best_score DESC, played, player_id);
CREATE INDEX deltaplan_standings_by_wins ON public.standings USING btree (rules, version, mode, team_size, season, wins DESC, best_score DESC, played, player_id);
CREATE INDEX deltaplan_zones_by_name ON public.deltaplan_zones USING btree (name);
CREATE INDEX deltaplan_zones_by_server ON public.deltaplan_zones USING btree (server);
CREATE INDEX matches_by_end ON public.matches USING btree (ended_at);
CREATE INDEX matches_by_zone ON public.matches USING btree (zone);
CREATE INDEX tickets_by_use ON public.tickets USING btree (used_at);
CREATE INDEX tickets_by_zone ON public.tickets USING btree (zone);
ALTER TABLE ONLY public.journals
    ADD CONSTRAINT journals_match_key_fkey FOREIGN KEY (match_key) REFERENCES public.matches(match_key) ON DELETE CASCADE;
