--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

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

--
-- Name: announce(); Type: FUNCTION; Schema: public; Owner: askgate
--

CREATE FUNCTION public.announce() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_notify('askgate', coalesce(to_jsonb(NEW) ->> 'id', ''));
    RETURN NULL;
END $$;


ALTER FUNCTION public.announce() OWNER TO askgate;

--
-- Name: refuse(); Type: FUNCTION; Schema: public; Owner: askgate
--

CREATE FUNCTION public.refuse() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE EXCEPTION '%', TG_ARGV[0];
END $$;


ALTER FUNCTION public.refuse() OWNER TO askgate;

--
-- Name: require_pending(); Type: FUNCTION; Schema: public; Owner: askgate
--

CREATE FUNCTION public.require_pending() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF (SELECT status <> 'pending' AND parked_until IS NULL FROM requests WHERE id = NEW.request_id FOR NO KEY UPDATE) THEN
        RAISE EXCEPTION 'only a pending request can be decided, or a parked one';
    END IF;
    RETURN NEW;
END $$;


ALTER FUNCTION public.require_pending() OWNER TO askgate;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: _sqlx_migrations; Type: TABLE; Schema: public; Owner: askgate
--

CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);


ALTER TABLE public._sqlx_migrations OWNER TO askgate;

--
-- Name: audience; Type: TABLE; Schema: public; Owner: askgate
--

CREATE TABLE public.audience (
    request_id text NOT NULL,
    principal text NOT NULL
);


ALTER TABLE public.audience OWNER TO askgate;

--
-- Name: claimed_members; Type: TABLE; Schema: public; Owner: askgate
--

CREATE TABLE public.claimed_members (
    person text NOT NULL,
    group_name text NOT NULL,
    has_lapsed bigint DEFAULT 0 NOT NULL
);


ALTER TABLE public.claimed_members OWNER TO askgate;

--
-- Name: decisions; Type: TABLE; Schema: public; Owner: askgate
--

CREATE TABLE public.decisions (
    request_id text NOT NULL,
    decision text NOT NULL,
    actor text NOT NULL,
    reach text NOT NULL,
    decided_at bigint NOT NULL,
    CONSTRAINT decisions_decision_check CHECK ((decision = ANY (ARRAY['allow'::text, 'deny'::text]))),
    CONSTRAINT decisions_reach_check CHECK ((reach = ANY (ARRAY['once'::text, 'session'::text])))
);


ALTER TABLE public.decisions OWNER TO askgate;

--
-- Name: inputs; Type: TABLE; Schema: public; Owner: askgate
--

CREATE TABLE public.inputs (
    request_id text NOT NULL,
    summary text,
    title text,
    message text,
    offer text NOT NULL,
    detail text NOT NULL
);


ALTER TABLE public.inputs OWNER TO askgate;

--
-- Name: members; Type: TABLE; Schema: public; Owner: askgate
--

CREATE TABLE public.members (
    person text NOT NULL,
    group_name text NOT NULL
);


ALTER TABLE public.members OWNER TO askgate;

--
-- Name: people; Type: TABLE; Schema: public; Owner: askgate
--

CREATE TABLE public.people (
    name text NOT NULL,
    created_at bigint NOT NULL,
    subject text,
    claims_end_at bigint,
    former_subject text
);


ALTER TABLE public.people OWNER TO askgate;

--
-- Name: principals; Type: VIEW; Schema: public; Owner: askgate
--

CREATE VIEW public.principals AS
 SELECT people.name AS person,
    people.name AS principal
   FROM public.people
UNION ALL
 SELECT members.person,
    ('group:'::text || members.group_name) AS principal
   FROM public.members
UNION ALL
 SELECT claimed_members.person,
    ('group:'::text || claimed_members.group_name) AS principal
   FROM public.claimed_members
  WHERE (claimed_members.has_lapsed = 0);


ALTER TABLE public.principals OWNER TO askgate;

--
-- Name: last_known_principals; Type: VIEW; Schema: public; Owner: askgate
--

CREATE VIEW public.last_known_principals AS
 SELECT principals.person,
    principals.principal
   FROM public.principals
UNION ALL
 SELECT claimed_members.person,
    ('group:'::text || claimed_members.group_name) AS principal
   FROM public.claimed_members
  WHERE (claimed_members.has_lapsed = 1);


ALTER TABLE public.last_known_principals OWNER TO askgate;

--
-- Name: removed_people; Type: TABLE; Schema: public; Owner: askgate
--

CREATE TABLE public.removed_people (
    name text NOT NULL,
    subject text
);


ALTER TABLE public.removed_people OWNER TO askgate;

--
-- Name: requests; Type: TABLE; Schema: public; Owner: askgate
--

CREATE TABLE public.requests (
    id text NOT NULL,
    digest text NOT NULL,
    token_id text NOT NULL,
    machine text NOT NULL,
    owner text NOT NULL,
    created_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    heading text NOT NULL,
    keywords text NOT NULL,
    status text NOT NULL,
    actor text,
    ended_at bigint,
    outcome text,
    waits_for text DEFAULT '[]'::text NOT NULL,
    approved_by text DEFAULT '[]'::text NOT NULL,
    person text,
    approvals text DEFAULT '[]'::text NOT NULL,
    repository text DEFAULT ''::text NOT NULL,
    parked_until bigint,
    has_agent_gone bigint DEFAULT 0 NOT NULL,
    CONSTRAINT requests_status_check CHECK ((status = ANY (ARRAY['pending'::text, 'approved'::text, 'denied'::text, 'expired'::text])))
);


ALTER TABLE public.requests OWNER TO askgate;

--
-- Name: settings; Type: TABLE; Schema: public; Owner: askgate
--

CREATE TABLE public.settings (
    name text NOT NULL,
    value text NOT NULL
);


ALTER TABLE public.settings OWNER TO askgate;

--
-- Name: tokens; Type: TABLE; Schema: public; Owner: askgate
--

CREATE TABLE public.tokens (
    id text NOT NULL,
    hash text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    owner text NOT NULL,
    created_at bigint NOT NULL,
    used_at bigint,
    expires_at bigint,
    push text,
    ends_at bigint,
    person text,
    made_by text,
    push_problem text,
    CONSTRAINT tokens_kind_check CHECK ((kind = ANY (ARRAY['machine'::text, 'device'::text, 'personal'::text, 'link'::text])))
);


ALTER TABLE public.tokens OWNER TO askgate;

--
-- Data for Name: _sqlx_migrations; Type: TABLE DATA; Schema: public; Owner: askgate
--

COPY public._sqlx_migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	askgate	2026-12-30 08:36:33.986998+00	t	\\x936a6f248c8c23753289e32813243bef4f3624b760bfcb063a59aa6d2402e3fa7f53575be3e88d652cc8b3ad4e047130	29781454
2	askgate	2026-12-30 08:36:34.018915+00	t	\\x3cc1a385f18fc2fef283ae4ff388d10bd42db6516d592ca0d0776c0a3e5d8d6644acc70b9c6a61bee14fed8246d9c3b8	14854174
3	askgate	2026-12-30 08:36:34.034691+00	t	\\xacbc37c6d7764a9df0b45fd75bdc37c209ea715c89e561afe048308c1596aa8c8dca31a83bc82ebbe9fdac9f4db5e694	19519145
\.


--
-- Data for Name: audience; Type: TABLE DATA; Schema: public; Owner: askgate
--

COPY public.audience (request_id, principal) FROM stdin;
apr_1	dana
apr_2	dana
apr_3	group:ops
apr_late	dana
apr_parked	dana
\.


--
-- Data for Name: claimed_members; Type: TABLE DATA; Schema: public; Owner: askgate
--

COPY public.claimed_members (person, group_name, has_lapsed) FROM stdin;
\.


--
-- Data for Name: decisions; Type: TABLE DATA; Schema: public; Owner: askgate
--

COPY public.decisions (request_id, decision, actor, reach, decided_at) FROM stdin;
apr_1	allow	web:dana	once	1798619794918
apr_2	deny	web:dana	once	1798619794977
apr_3	allow	web:dana	once	1798619795025
apr_late	allow	web:dana	once	1798619795072
\.


--
-- Data for Name: inputs; Type: TABLE DATA; Schema: public; Owner: askgate
--

COPY public.inputs (request_id, summary, title, message, offer, detail) FROM stdin;
apr_1	make	\N	\N	[]	{"folder":"/shop","reasons":[],"input":[{"label":"command","lines":[["text","make"]]}],"is_masked":false,"actions":[]}
apr_2	make deploy	\N	Not today.	[]	{"folder":"/shop","reasons":[],"input":[{"label":"command","lines":[["text","make deploy"]]}],"is_masked":false,"actions":[]}
apr_3	deploy	\N	\N	[]	{"folder":"/site","reasons":[],"input":[{"label":"command","lines":[["text","deploy"]]}],"is_masked":false,"actions":[]}
apr_late	make release	\N	\N	[]	{"folder":"/shop","reasons":[],"input":[{"label":"command","lines":[["text","make release"]]}],"is_masked":false,"actions":[]}
apr_parked	make release	\N	\N	[]	{"folder":"/shop","reasons":[],"input":[{"label":"command","lines":[["text","make release"]]}],"is_masked":false,"actions":[]}
\.


--
-- Data for Name: members; Type: TABLE DATA; Schema: public; Owner: askgate
--

COPY public.members (person, group_name) FROM stdin;
dana	admin
dana	ops
\.


--
-- Data for Name: people; Type: TABLE DATA; Schema: public; Owner: askgate
--

COPY public.people (name, created_at, subject, claims_end_at, former_subject) FROM stdin;
dana	1798619794222	\N	\N	\N
lee	1798619794299	\N	\N	\N
\.


--
-- Data for Name: removed_people; Type: TABLE DATA; Schema: public; Owner: askgate
--

COPY public.removed_people (name, subject) FROM stdin;
gone	\N
\.


--
-- Data for Name: requests; Type: TABLE DATA; Schema: public; Owner: askgate
--

COPY public.requests (id, digest, token_id, machine, owner, created_at, expires_at, heading, keywords, status, actor, ended_at, outcome, waits_for, approved_by, person, approvals, repository, parked_until, has_agent_gone) FROM stdin;
apr_parked	d25c51c348d7249c11838f42439f7e08e6a6a824984eaeca9edfe36c5449219f	tok_01MB31G362N5RY314SNH5D0X6D	laptop	dana	1798619795089	1798620395089	{"session_id":"s","tool_use_id":"t","tool_name":"Bash","repository":"shop","branch":null,"matched_rule":null,"leaves_sandbox":false,"summary":null,"title":null}	Bash shop	expired	\N	1798619795119	{"status":"expired","actor":null,"run":"not_run","reason_code":null,"is_parked":true}	[{"rule":null,"any_of":["dana"],"others_only":false}]	[]	dana	[]	shop	1798878995119	0
apr_1	6654b52a6e04e08d4cc5eac12f6c42f8aaef0cef168e954e482da18733a6d0e2	tok_01MB31G362N5RY314SNH5D0X6D	laptop	dana	1798619794856	1798620394856	{"session_id":"s","tool_use_id":"t","tool_name":"Bash","repository":"shop","branch":null,"matched_rule":null,"leaves_sandbox":false,"summary":null,"title":null}	Bash shop	approved	web:dana	1798619794919	\N	[]	["dana"]	dana	[["dana",{"rule":null,"any_of":["dana"],"others_only":false}]]	shop	\N	0
apr_2	7fd14e514600607a568eb9294c8c889b8e3715efc28fa94152393342d6d2f137	tok_01MB31G362N5RY314SNH5D0X6D	laptop	dana	1798619794939	1798620394939	{"session_id":"s","tool_use_id":"t","tool_name":"Bash","repository":"shop","branch":null,"matched_rule":null,"leaves_sandbox":false,"summary":null,"title":null}	Bash shop	denied	web:dana	1798619794980	\N	[{"rule":null,"any_of":["dana"],"others_only":false}]	[]	dana	[]	shop	\N	0
apr_3	aa4c89a5cc90b9695b34762479976ff54fa6dcb681ba7610513513a317cf5c8b	tok_01MB31G39C9KTDXYFD9J014YNZ	ci	group:ops	1798619795002	1798620395002	{"session_id":"s","tool_use_id":"t","tool_name":"Bash","repository":"site","branch":null,"matched_rule":null,"leaves_sandbox":false,"summary":null,"title":null}	Bash site	approved	web:dana	1798619795026	\N	[]	["dana"]	lee	[["dana",{"rule":null,"any_of":["group:ops"],"others_only":false}]]	site	\N	0
apr_late	32f0a47acd3b8b0ff390fb4705d554b5d232f8be8222a36b741c262f0d056403	tok_01MB31G362N5RY314SNH5D0X6D	laptop	dana	1798619795036	1798620395036	{"session_id":"s","tool_use_id":"t","tool_name":"Bash","repository":"shop","branch":null,"matched_rule":null,"leaves_sandbox":false,"summary":null,"title":null}	Bash shop	approved	web:dana	1798619795073	{"status":"expired","actor":null,"run":"not_run","reason_code":null,"is_parked":true}	[]	["dana"]	dana	[["dana",{"rule":null,"any_of":["dana"],"others_only":false}]]	shop	\N	0
\.


--
-- Data for Name: settings; Type: TABLE DATA; Schema: public; Owner: askgate
--

COPY public.settings (name, value) FROM stdin;
url	http://127.0.0.1:7465
decisions	MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgoQZajtmZXyyWJAmjSFSxijdm9G9n7gQCdMhwh8m-IqahRANCAARwyoIO7euZiM4jvqcKoGS3g3ClJqAfWG8IlcpnSGnMCIkQfClFUw_OicCI2nGqlTzCgBmdYsQ6gkibv98U91Lg
push	MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgNBuLtQaWPUhipilPsLBZVG2Kz10uYiFgMgz9X9pah5-hRANCAARy5AUQQCwnbrRHPDsVSY4X8dvUkrbmDqDxHbep6n7i1bhNAi4EeTrZQ9TvuCXBcuJ9vatcgYL7Vy4D1WylDTR8
\.


--
-- Data for Name: tokens; Type: TABLE DATA; Schema: public; Owner: askgate
--

COPY public.tokens (id, hash, kind, name, owner, created_at, used_at, expires_at, push, ends_at, person, made_by, push_problem) FROM stdin;
tok_01MB31G2SMJ0YNTVMMAJQZ7AGS	464e5f6bcedc4b9b963db9048f1792d0b23e381c65990ef7cf78fe22782cae20	link	Unused link	dana	1798619794228	\N	1798706194228	\N	\N	\N	\N	\N
tok_01MB31G2W97G1BE7MSM7WKXSAG	b5e39ee3d96bd4797fe7b18207f860c4ba8a91a3ef3c7c35d021263fbac594d2	link	Unused link	lee	1798619794313	\N	1798706194313	\N	\N	\N	\N	\N
tok_01MB31G342X0F9W2HT01SCYDPV	e289a69ecc9a0af75181bc59058c63d38591643d28f8fca2b791fe1e9f404255	personal	script	dana	1798619794562	1798619794787	\N	\N	\N	\N	\N	\N
tok_01MB31G362N5RY314SNH5D0X6D	188f85dbb4fd120c72978dd86608d462437a356a72a7f4e76de3eb239fa3dcb9	machine	laptop	dana	1798619794626	1798619794835	\N	\N	\N	dana	\N	\N
tok_01MB31G39C9KTDXYFD9J014YNZ	d50bb0fc789ea4546604e87716b271e8f057569e732b8f1896561cc9ba9e4211	machine	ci	group:ops	1798619794732	1798619794996	\N	\N	\N	lee	\N	\N
\.


--
-- Name: _sqlx_migrations _sqlx_migrations_pkey; Type: CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);


--
-- Name: audience audience_pkey; Type: CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public.audience
    ADD CONSTRAINT audience_pkey PRIMARY KEY (request_id, principal);


--
-- Name: claimed_members claimed_members_pkey; Type: CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public.claimed_members
    ADD CONSTRAINT claimed_members_pkey PRIMARY KEY (person, group_name);


--
-- Name: decisions decisions_pkey; Type: CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public.decisions
    ADD CONSTRAINT decisions_pkey PRIMARY KEY (request_id);


--
-- Name: inputs inputs_pkey; Type: CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public.inputs
    ADD CONSTRAINT inputs_pkey PRIMARY KEY (request_id);


--
-- Name: members members_pkey; Type: CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public.members
    ADD CONSTRAINT members_pkey PRIMARY KEY (person, group_name);


--
-- Name: people people_pkey; Type: CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public.people
    ADD CONSTRAINT people_pkey PRIMARY KEY (name);


--
-- Name: removed_people removed_people_pkey; Type: CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public.removed_people
    ADD CONSTRAINT removed_people_pkey PRIMARY KEY (name);


--
-- Name: requests requests_pkey; Type: CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (id);


--
-- Name: settings settings_pkey; Type: CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public.settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (name);


--
-- Name: tokens tokens_hash_key; Type: CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);


--
-- Name: tokens tokens_pkey; Type: CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);


--
-- Name: decisions_by_time; Type: INDEX; Schema: public; Owner: askgate
--

CREATE INDEX decisions_by_time ON public.decisions USING btree (decided_at, request_id);


--
-- Name: people_by_subject; Type: INDEX; Schema: public; Owner: askgate
--

CREATE UNIQUE INDEX people_by_subject ON public.people USING btree (subject);


--
-- Name: requests_by_parking; Type: INDEX; Schema: public; Owner: askgate
--

CREATE INDEX requests_by_parking ON public.requests USING btree (parked_until);


--
-- Name: requests_by_status; Type: INDEX; Schema: public; Owner: askgate
--

CREATE INDEX requests_by_status ON public.requests USING btree (status, expires_at);


--
-- Name: requests_by_time; Type: INDEX; Schema: public; Owner: askgate
--

CREATE INDEX requests_by_time ON public.requests USING btree (created_at, id);


--
-- Name: requests_by_token; Type: INDEX; Schema: public; Owner: askgate
--

CREATE INDEX requests_by_token ON public.requests USING btree (token_id, status);


--
-- Name: tokens_by_maker; Type: INDEX; Schema: public; Owner: askgate
--

CREATE INDEX tokens_by_maker ON public.tokens USING btree (made_by);


--
-- Name: tokens_by_owner; Type: INDEX; Schema: public; Owner: askgate
--

CREATE INDEX tokens_by_owner ON public.tokens USING btree (owner);


--
-- Name: claimed_members claims_changed; Type: TRIGGER; Schema: public; Owner: askgate
--

CREATE TRIGGER claims_changed AFTER INSERT OR DELETE ON public.claimed_members FOR EACH ROW EXECUTE FUNCTION public.announce();


--
-- Name: decisions decision_is_final; Type: TRIGGER; Schema: public; Owner: askgate
--

CREATE TRIGGER decision_is_final BEFORE DELETE OR UPDATE OR TRUNCATE ON public.decisions FOR EACH STATEMENT EXECUTE FUNCTION public.refuse('a decision never changes');


--
-- Name: decisions decision_needs_pending; Type: TRIGGER; Schema: public; Owner: askgate
--

CREATE TRIGGER decision_needs_pending BEFORE INSERT ON public.decisions FOR EACH ROW EXECUTE FUNCTION public.require_pending();


--
-- Name: members members_changed; Type: TRIGGER; Schema: public; Owner: askgate
--

CREATE TRIGGER members_changed AFTER INSERT OR DELETE ON public.members FOR EACH ROW EXECUTE FUNCTION public.announce();


--
-- Name: people people_changed; Type: TRIGGER; Schema: public; Owner: askgate
--

CREATE TRIGGER people_changed AFTER INSERT OR DELETE ON public.people FOR EACH ROW EXECUTE FUNCTION public.announce();


--
-- Name: requests request_changed; Type: TRIGGER; Schema: public; Owner: askgate
--

CREATE TRIGGER request_changed AFTER INSERT OR UPDATE ON public.requests FOR EACH ROW EXECUTE FUNCTION public.announce();


--
-- Name: requests request_is_fixed; Type: TRIGGER; Schema: public; Owner: askgate
--

CREATE TRIGGER request_is_fixed BEFORE UPDATE ON public.requests FOR EACH ROW WHEN (((new.digest <> old.digest) OR ((new.status = 'pending'::text) AND (old.status <> 'pending'::text)))) EXECUTE FUNCTION public.refuse('a request never changes or opens again');


--
-- Name: tokens token_changed; Type: TRIGGER; Schema: public; Owner: askgate
--

CREATE TRIGGER token_changed AFTER INSERT OR UPDATE OF id, push, push_problem ON public.tokens FOR EACH ROW EXECUTE FUNCTION public.announce();


--
-- Name: tokens token_revoked; Type: TRIGGER; Schema: public; Owner: askgate
--

CREATE TRIGGER token_revoked AFTER DELETE ON public.tokens FOR EACH ROW EXECUTE FUNCTION public.announce();


--
-- Name: audience audience_request_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public.audience
    ADD CONSTRAINT audience_request_id_fkey FOREIGN KEY (request_id) REFERENCES public.requests(id);


--
-- Name: claimed_members claimed_members_person_fkey; Type: FK CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public.claimed_members
    ADD CONSTRAINT claimed_members_person_fkey FOREIGN KEY (person) REFERENCES public.people(name);


--
-- Name: decisions decisions_request_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public.decisions
    ADD CONSTRAINT decisions_request_id_fkey FOREIGN KEY (request_id) REFERENCES public.requests(id);


--
-- Name: inputs inputs_request_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public.inputs
    ADD CONSTRAINT inputs_request_id_fkey FOREIGN KEY (request_id) REFERENCES public.requests(id);


--
-- Name: members members_person_fkey; Type: FK CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public.members
    ADD CONSTRAINT members_person_fkey FOREIGN KEY (person) REFERENCES public.people(name);


--
-- Name: tokens tokens_made_by_fkey; Type: FK CONSTRAINT; Schema: public; Owner: askgate
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_made_by_fkey FOREIGN KEY (made_by) REFERENCES public.tokens(id) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--


