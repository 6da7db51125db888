BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	time DATETIME NOT NULL, 
	group_id VARCHAR NOT NULL, 
	user_id VARCHAR, 
	actor VARCHAR NOT NULL, 
	action VARCHAR NOT NULL, 
	target VARCHAR NOT NULL, 
	detail VARCHAR NOT NULL, 
	CONSTRAINT pk_audit PRIMARY KEY (id), 
	CONSTRAINT fk_audit_group_id FOREIGN KEY(group_id) REFERENCES groups (id), 
	CONSTRAINT fk_audit_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
INSERT INTO "audit" VALUES(1,'2026-12-30 07:06:23.788828','c6eb6585ddc73176',NULL,'odr admin','group.add','physics','in default');
INSERT INTO "audit" VALUES(2,'2026-12-30 07:06:23.802230','c6eb6585ddc73176',NULL,'odr admin','policy.give','physics','api_base, models');
INSERT INTO "audit" VALUES(3,'2026-12-30 07:06:23.806280','c07a877127dc271d',NULL,'odr admin','group.add','optics','in physics');
INSERT INTO "audit" VALUES(4,'2026-12-30 07:06:23.816386','c07a877127dc271d',NULL,'odr admin','policy.give','optics','docs');
INSERT INTO "audit" VALUES(5,'2026-12-30 07:06:23.828008','c6eb6585ddc73176',NULL,'odr admin','member.add','ada','owner');
INSERT INTO "audit" VALUES(6,'2026-12-30 07:06:23.848417','c6eb6585ddc73176',NULL,'odr admin','token.make','','for ada, until 2027-03-30');
INSERT INTO "audit" VALUES(7,'2026-12-30 07:06:23.881677','c07a877127dc271d','a2ab17ee98dc836b','ada','policy.narrow','optics','models: all; efforts: quick');
INSERT INTO "audit" VALUES(8,'2026-12-30 07:06:23.896271','c6eb6585ddc73176','a2ab17ee98dc836b','ada','key.set','OPENAI_API_KEY','');
INSERT INTO "audit" VALUES(9,'2026-12-30 07:06:23.913109','c07a877127dc271d','a2ab17ee98dc836b','ada','invitation.make','','as researcher');
INSERT INTO "audit" VALUES(10,'2026-12-30 07:06:23.957109','c07a877127dc271d','2d74415e0939580a','Bea','member.add','Bea','researcher (invited by ada)');
INSERT INTO "audit" VALUES(11,'2026-12-30 07:06:23.966082','c07a877127dc271d','2d74415e0939580a','Bea','session.open','','');
INSERT INTO "audit" VALUES(12,'2026-12-30 07:06:23.975667','c6eb6585ddc73176',NULL,'odr admin','claim.add','staff','as requester');
CREATE TABLE claim_rules (
	value VARCHAR NOT NULL, 
	group_id VARCHAR NOT NULL, 
	role VARCHAR NOT NULL, 
	CONSTRAINT pk_claim_rules PRIMARY KEY (value, group_id), 
	CONSTRAINT fk_claim_rules_group_id FOREIGN KEY(group_id) REFERENCES groups (id)
);
INSERT INTO "claim_rules" VALUES('staff','c6eb6585ddc73176','requester');
CREATE TABLE credentials (
	id VARCHAR NOT NULL, 
	digest VARCHAR NOT NULL, 
	kind VARCHAR NOT NULL, 
	user_id VARCHAR, 
	parent_id VARCHAR, 
	label VARCHAR NOT NULL, 
	group_id VARCHAR, 
	role VARCHAR NOT NULL, 
	created DATETIME NOT NULL, 
	expires DATETIME NOT NULL, 
	last_used DATETIME, 
	CONSTRAINT pk_credentials PRIMARY KEY (id), 
	CONSTRAINT fk_credentials_group_id FOREIGN KEY(group_id) REFERENCES groups (id), 
	CONSTRAINT fk_credentials_parent_id FOREIGN KEY(parent_id) REFERENCES credentials (id) ON DELETE CASCADE, 
	CONSTRAINT fk_credentials_user_id FOREIGN KEY(user_id) REFERENCES users (id), 
	CONSTRAINT uq_credentials_digest UNIQUE (digest)
);
INSERT INTO "credentials" VALUES('417feaa5babe43e8','80da3d547d9a700c45593c72cf7314ef887cd1ec691733e69ea3c9e5aed3c5a4','token','a2ab17ee98dc836b',NULL,'',NULL,'owner','2026-12-30 07:06:23.849267','2999-01-01 00:00:00.000000','2026-12-30 07:06:23.867478');
INSERT INTO "credentials" VALUES('b5f60c9de1875b69','84738e1ee8cfdb041836d33f22da3e2270659e4771735eb5ac770a66ecebcbae','session','2d74415e0939580a',NULL,'',NULL,'owner','2026-12-30 07:06:23.966570','2999-01-01 00:00:00.000000',NULL);
CREATE TABLE groups (
	id VARCHAR NOT NULL, 
	parent_id VARCHAR, 
	name VARCHAR NOT NULL, 
	created DATETIME NOT NULL, 
	removed DATETIME, 
	settings JSON NOT NULL, 
	imposed JSON NOT NULL, 
	chosen JSON NOT NULL, 
	given_keys JSON NOT NULL, 
	keys JSON NOT NULL, 
	CONSTRAINT pk_groups PRIMARY KEY (id), 
	CONSTRAINT fk_groups_parent_id FOREIGN KEY(parent_id) REFERENCES groups (id)
);
INSERT INTO "groups" VALUES('default',NULL,'default','2026-12-30 07:06:23',NULL,'{}','{}','{}','{}','{}');
INSERT INTO "groups" VALUES('c6eb6585ddc73176','default','physics','2026-12-30 07:06:23.785306',NULL,'{"models": ["openai/a", "openai/b"], "api_base": "gAAAAABrNK1vjyvxvb3o6xzm1Bxg-cPCG3REa2m-fS4GHKFTjf-Lw7DWMBPjI5nFg-vpPozloIWQggtivA73eYYqCArBNGdQlFBvKbAs79QyAI-Cmv-0cYw="}','{}','{}','{}','{"OPENAI_API_KEY": "gAAAAABrNK1vVu_NA6OxvZRyyl4kVtLxzFshW4f3EfE1FfckH9Nc_jlYpkHvTAA_8Yml_X1mqTmdE7nUWpwDIMtjouWbu5soHgO3XaGA9XyUjD3PsBpd7T8="}');
INSERT INTO "groups" VALUES('c07a877127dc271d','c6eb6585ddc73176','optics','2026-12-30 07:06:23.805797',NULL,'{"docs": ["/papers"]}','{"efforts": ["quick"]}','{}','{}','{}');
CREATE TABLE identities (
	issuer VARCHAR NOT NULL, 
	subject VARCHAR NOT NULL, 
	user_id VARCHAR NOT NULL, 
	CONSTRAINT pk_identities PRIMARY KEY (issuer, subject), 
	CONSTRAINT fk_identities_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
INSERT INTO "identities" VALUES('https://login.example.org','42','2d74415e0939580a');
CREATE TABLE invitations (
	id VARCHAR NOT NULL, 
	digest VARCHAR NOT NULL, 
	group_id VARCHAR, 
	role VARCHAR, 
	user_id VARCHAR, 
	label VARCHAR NOT NULL, 
	maker_id VARCHAR, 
	created DATETIME NOT NULL, 
	expires DATETIME NOT NULL, 
	CONSTRAINT pk_invitations PRIMARY KEY (id), 
	CONSTRAINT fk_invitations_group_id FOREIGN KEY(group_id) REFERENCES groups (id), 
	CONSTRAINT fk_invitations_maker_id FOREIGN KEY(maker_id) REFERENCES users (id), 
	CONSTRAINT fk_invitations_user_id FOREIGN KEY(user_id) REFERENCES users (id), 
	CONSTRAINT uq_invitations_digest UNIQUE (digest)
);
CREATE TABLE jobs (
	id VARCHAR NOT NULL, 
	server_id VARCHAR NOT NULL, 
	created DATETIME NOT NULL, 
	group_id VARCHAR NOT NULL, 
	user_id VARCHAR, 
	run_id VARCHAR, 
	caps JSON NOT NULL, 
	is_durable BOOLEAN NOT NULL, 
	is_running BOOLEAN NOT NULL, 
	crashes INTEGER NOT NULL, 
	settled_seq INTEGER NOT NULL, 
	reserved_microdollars BIGINT NOT NULL, 
	reserved_tokens BIGINT NOT NULL, 
	drawn_microdollars BIGINT NOT NULL, 
	drawn_tokens BIGINT NOT NULL, 
	CONSTRAINT pk_jobs PRIMARY KEY (id), 
	CONSTRAINT fk_jobs_group_id FOREIGN KEY(group_id) REFERENCES groups (id), 
	CONSTRAINT fk_jobs_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
CREATE TABLE ledger (
	id INTEGER NOT NULL, 
	time DATETIME NOT NULL, 
	month VARCHAR NOT NULL, 
	group_id VARCHAR NOT NULL, 
	user_id VARCHAR, 
	run_id VARCHAR NOT NULL, 
	model VARCHAR, 
	calls INTEGER NOT NULL, 
	unpriced_calls INTEGER NOT NULL, 
	tokens BIGINT NOT NULL, 
	microdollars BIGINT NOT NULL, 
	CONSTRAINT pk_ledger PRIMARY KEY (id), 
	CONSTRAINT fk_ledger_group_id FOREIGN KEY(group_id) REFERENCES groups (id), 
	CONSTRAINT fk_ledger_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
CREATE TABLE memberships (
	user_id VARCHAR NOT NULL, 
	group_id VARCHAR NOT NULL, 
	source VARCHAR NOT NULL, 
	role VARCHAR NOT NULL, 
	created DATETIME NOT NULL, 
	expires DATETIME, 
	CONSTRAINT pk_memberships PRIMARY KEY (user_id, group_id, source), 
	CONSTRAINT fk_memberships_group_id FOREIGN KEY(group_id) REFERENCES groups (id), 
	CONSTRAINT fk_memberships_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
INSERT INTO "memberships" VALUES('a2ab17ee98dc836b','c6eb6585ddc73176','granted','owner','2026-12-30 07:06:23.828619',NULL);
INSERT INTO "memberships" VALUES('2d74415e0939580a','c07a877127dc271d','granted','researcher','2026-12-30 07:06:23.957253',NULL);
CREATE TABLE plan_assignments (
	group_id VARCHAR NOT NULL, 
	member VARCHAR NOT NULL, 
	plan_id VARCHAR NOT NULL, 
	CONSTRAINT pk_plan_assignments PRIMARY KEY (group_id, member), 
	CONSTRAINT fk_plan_assignments_group_id FOREIGN KEY(group_id) REFERENCES groups (id), 
	CONSTRAINT fk_plan_assignments_plan_id FOREIGN KEY(plan_id) REFERENCES plans (id)
);
CREATE TABLE plans (
	id VARCHAR NOT NULL, 
	group_id VARCHAR, 
	name VARCHAR NOT NULL, 
	limits JSON NOT NULL, 
	CONSTRAINT pk_plans PRIMARY KEY (id), 
	CONSTRAINT fk_plans_group_id FOREIGN KEY(group_id) REFERENCES groups (id)
);
CREATE TABLE publications (
	id VARCHAR NOT NULL, 
	group_id VARCHAR NOT NULL, 
	run_id VARCHAR NOT NULL, 
	user_id VARCHAR, 
	link_digest VARCHAR, 
	created DATETIME NOT NULL, 
	CONSTRAINT pk_publications PRIMARY KEY (id), 
	CONSTRAINT fk_publications_group_id FOREIGN KEY(group_id) REFERENCES groups (id), 
	CONSTRAINT fk_publications_user_id FOREIGN KEY(user_id) REFERENCES users (id), 
	CONSTRAINT uq_publications_link_digest UNIQUE (link_digest)
);
CREATE TABLE run_authors (
	group_id VARCHAR NOT NULL, 
	run_id VARCHAR NOT NULL, 
	user_id VARCHAR NOT NULL, 
	CONSTRAINT pk_run_authors PRIMARY KEY (group_id, run_id), 
	CONSTRAINT fk_run_authors_group_id FOREIGN KEY(group_id) REFERENCES groups (id), 
	CONSTRAINT fk_run_authors_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
CREATE TABLE users (
	id VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	handle VARCHAR, 
	email VARCHAR, 
	claims JSON NOT NULL, 
	created DATETIME NOT NULL, 
	removed DATETIME, 
	CONSTRAINT pk_users PRIMARY KEY (id), 
	CONSTRAINT uq_users_handle UNIQUE (handle)
);
INSERT INTO "users" VALUES('a2ab17ee98dc836b','ada','ada',NULL,'[]','2026-12-30 07:06:23.820432',NULL);
INSERT INTO "users" VALUES('2d74415e0939580a','Bea',NULL,NULL,'[]','2026-12-30 07:06:23.932712',NULL);
CREATE INDEX ix_audit_group_id ON audit (group_id);
CREATE INDEX ix_credentials_parent_id ON credentials (parent_id);
CREATE INDEX ix_credentials_user_id ON credentials (user_id);
CREATE INDEX ix_identities_user_id ON identities (user_id);
CREATE INDEX ix_invitations_group_id ON invitations (group_id);
CREATE INDEX ix_jobs_server_id ON jobs (server_id);
CREATE INDEX ix_ledger_month_group_id ON ledger (month, group_id);
CREATE INDEX ix_memberships_group_id ON memberships (group_id);
CREATE INDEX ix_publications_group_id ON publications (group_id);
CREATE INDEX ix_run_authors_group_id_user_id_run_id ON run_authors (group_id, user_id, run_id);
CREATE INDEX ix_plan_assignments_plan_id ON plan_assignments (plan_id);
COMMIT;
