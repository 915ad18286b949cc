//! The server beside `psql`: it gets in wherever that does, and otherwise stops and names the cause.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use deltaplan_testkit::postgres::{self, PASSWORD, Pooler, Postgres};
use deltaplan_testkit::{Process, isolated, scratch, skip, stdout_of};

use crate::harness::{Server, TIMEOUT};
use crate::workers::with_secret;

const LEADERBOARD: &str = "/v1/leaderboard?rules=nim&version=1&team_size=2";
const GETS_IN: &str = "";
const CERTIFICATES: &str = include_str!("certificates.sh");

fn on_postgres(test: impl FnOnce(&mut Postgres, &Path) -> Result<()>) -> Result<()> {
    if !Postgres::is_installed() {
        return skip(postgres::MISSING);
    }
    isolated(|| {
        let folder = scratch()?;
        test(&mut Postgres::create(None, folder.path())?, folder.path())
    })
}

/// `folder` is the home and the working folder. `cause` is what the server must stop with.
fn check_server(folder: &Path, database: &str, variables: &[(&str, &str)], cause: &str) -> Result<()> {
    let mut command = with_secret(folder, &["--database", database, "--state-file=state.json"]);
    command.env("HOME", folder).envs(variables.iter().copied());
    let (is_right, mut process) = if cause == GETS_IN {
        let server = Server::spawn(command)?;
        (server.get(LEADERBOARD)?.0 == 200, server.process)
    } else {
        let mut process = Process::spawn("the server", command)?;
        (process.wait(TIMEOUT)?.code() == Some(1), process)
    };
    let log = process.lines().join("\n");
    ensure!(is_right && log.contains(cause) && !log.contains(PASSWORD), "{database}: {log}");
    Ok(())
}

fn check_both(folder: &Path, database: &str, variables: &[(&str, &str)], cause: &str) -> Result<()> {
    let mut psql = Postgres::client("psql")?;
    psql.current_dir(folder).env("HOME", folder).envs(variables.iter().copied());
    let verdict = stdout_of(psql.args(["-Xw", "--command=SELECT 1", database]));
    ensure!(verdict.is_ok() == (cause == GETS_IN), "psql disagrees on {database}: {verdict:?}");
    check_server(folder, database, variables, cause)
}

#[test]
fn each_way_to_name_a_database_reaches_it() -> Result<()> {
    on_postgres(|postgres, folder| {
        // A socket's path must be short, so each side reaches the cluster's folder from its own working folder.
        postgres.configure("unix_socket_directories = '/proc/self/cwd'")?;
        Postgres::execute(r"CREATE USER odd SUPERUSER PASSWORD 'a#b?c+d:e''f g\é'")?;
        Postgres::execute("CREATE DATABASE \"our league\"")?;
        let (user, odd) = (format!("deltaplan:{PASSWORD}"), "odd:a#b?c+d:e'f%20g\\é");
        for (database, cause) in [
            (&*format!("postgresql://{user}@/postgres?host=/proc/self/cwd/postgres"), GETS_IN),
            (
                &format!("postgresql://{user}@%2Fproc%2Fself%2Fcwd%2Fpostgres/postgres?sslmode=require"),
                GETS_IN,
            ),
            (
                &format!(
                    "postgres://{user}@127.0.0.1:5433,[::1]:5432/our%20league?target_session_attrs=read-write"
                ),
                GETS_IN,
            ),
            (
                &format!("postgres://{user}@db.invalid/postgres?hostaddr=127.0.0.1&connect_timeout=10"),
                GETS_IN,
            ),
            (&format!("postgres://{odd}@localhost/postgres"), GETS_IN),
            ("postgres://localhost/postgres?user=odd&password=a#b?c+d:e'f%20g\\é", GETS_IN),
            (r"host = localhost dbname='our league' user=odd password='a#b?c+d:e\'f g\\é'", GETS_IN),
            ("postgres://deltaplan:wrong@localhost/postgres", "password authentication failed"),
            ("postgres://deltaplan@localhost/postgres", "password missing"),
            (&format!("postgres://{user}@localhost/leage"), "does not exist"),
            (&format!("postgres://{user}@localhost/postgres?sslmode=require"), "does not support TLS"),
        ] {
            check_both(folder, database, &[], cause)?;
        }
        let variables = [("PGHOST", "localhost"), ("PGUSER", "deltaplan"), ("PGPASSWORD", PASSWORD)];
        check_both(folder, "postgres:///postgres", &variables, GETS_IN)?;
        fs::write(folder.join(".pgpass"), "other:*:*:*:wrong\nlocalhost:5432:*:odd:a#b?c+d\\:e'f g\\\\é\n")?;
        stdout_of(Command::new("chmod").arg("600").arg(folder.join(".pgpass")))?;
        check_both(folder, "postgres://odd@localhost/postgres", &[], GETS_IN)
    })
}

#[test]
fn a_certificate_is_judged_as_psql_judges_it() -> Result<()> {
    on_postgres(|postgres, folder| {
        stdout_of(Command::new("sh").args(["-ec", CERTIFICATES]).current_dir(folder))?;
        let (full, ca) = ("sslmode=verify-full&sslrootcert=", "sslmode=verify-ca&sslrootcert=");
        let url = |host: &str, query: &str| {
            format!("postgres://deltaplan:{PASSWORD}@{host}/postgres?hostaddr=127.0.0.1&{query}")
        };
        let cases: [(_, _, &[_]); _] = [
            (
                "modern",
                "TLSv1.3",
                &[
                    ("db.example", format!("{full}root.crt&channel_binding=require"), GETS_IN),
                    ("a.pool.example", format!("{full}windows.crt"), GETS_IN),
                    ("127.0.0.1", format!("{full}root.crt"), GETS_IN),
                    ("other.example", format!("{ca}root.crt"), GETS_IN),
                    ("a.b.pool.example", format!("{full}root.crt"), "not valid for name"),
                    ("common.example", format!("{full}root.crt"), "not valid for name"),
                    ("db.example", format!("{full}twin.crt"), "invalid peer certificate"),
                    (
                        "db.example",
                        "sslmode=require&sslrootcert=twin.crt".to_owned(),
                        "invalid peer certificate",
                    ),
                    ("db.example", format!("{full}missing.crt"), "cannot read missing.crt"),
                ],
            ),
            (
                "old",
                "TLSv1.2",
                &[
                    ("db.example", "sslmode=prefer".to_owned(), GETS_IN),
                    ("db.example", "sslmode=allow".to_owned(), GETS_IN),
                    ("db.example", "sslmode=require&channel_binding=require".to_owned(), GETS_IN),
                    ("db.example", format!("{full}root.crt"), GETS_IN),
                    ("db.example", "sslmode=disable".to_owned(), "no encryption"),
                    ("other.example", format!("{full}root.crt"), "not valid for name"),
                    ("db.example", format!("{full}twin.crt"), "invalid peer certificate"),
                ],
            ),
            ("chained", "TLSv1.3", &[("db.example", format!("{full}root.crt"), GETS_IN)]),
            ("forged", "TLSv1.3", &[("db.example", format!("{full}root.crt"), "UnknownIssuer")]),
            ("expired", "TLSv1.3", &[("db.example", format!("{full}root.crt"), "Expired")]),
            (
                "own",
                "TLSv1.3",
                &[
                    ("db.example", format!("{full}own.crt"), GETS_IN),
                    ("db.example", format!("{full}root.crt"), "UnknownIssuer"),
                ],
            ),
        ];
        postgres.admit("hostssl all all all scram-sha-256")?;
        let show = |postgres: &mut Postgres, name: &str, version: &str| {
            postgres.configure(&format!(
                "ssl = on\nssl_cert_file = '../{name}.crt'\nssl_key_file = '../server.key'\n\
                 ssl_ca_file = '../root.crt'\nssl_max_protocol_version = '{version}'"
            ))
        };
        for (name, version, attempts) in cases {
            show(postgres, name, version)?;
            for (host, query, cause) in attempts {
                check_both(folder, &url(host, query), &[], cause).map_err(|error| error.context(name))?;
            }
        }

        postgres.admit("hostssl all all all scram-sha-256 clientcert=verify-full")?;
        show(postgres, "modern", "TLSv1.3")?;
        let identity = "sslcert=client.crt&sslkey=server.key";
        check_both(folder, &url("db.example", identity), &[], GETS_IN)?;
        check_both(
            folder,
            &url("db.example", "sslmode=require"),
            &[],
            "requires a valid client certificate",
        )?;
        // `psql` knows this word only from version 16 on.
        let system = url("db.example", &format!("sslrootcert=system&{identity}"));
        check_server(folder, &system, &[("SSL_CERT_FILE", "root.crt")], GETS_IN)?;
        check_server(folder, &system, &[], "UnknownIssuer")
    })
}

#[test]
fn a_database_that_can_never_work_stops_the_start() -> Result<()> {
    on_postgres(|_, folder| {
        check_server(folder, &Postgres::url(), &[], GETS_IN)?;
        Postgres::execute(&format!(
            "CREATE USER guest PASSWORD '{PASSWORD}'; GRANT pg_read_all_data TO guest"
        ))?;
        check_server(
            folder,
            &Postgres::url().replace("deltaplan:", "guest:"),
            &[],
            "permission denied for table",
        )?;
        Postgres::execute("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")?;
        check_server(folder, &format!("{}?dbname=latin", Postgres::url()), &[], "its encoding is LATIN1")?;
        Postgres::execute("CREATE SCHEMA shop; CREATE TABLE shop.tickets (price INTEGER)")?;
        let shop = format!("{}?options=-c+search_path%3Dshop", Postgres::url());
        check_server(folder, &shop, &[], "already exists")
    })
}

#[test]
fn it_restarts_behind_pgbouncer_and_names_what_that_refuses() -> Result<()> {
    if !Pooler::is_installed() {
        return skip(Pooler::MISSING);
    }
    on_postgres(|_, folder| {
        let (url, pooler) = (Pooler::url(), Pooler::start(folder, "transaction")?);
        for (database, cause) in [
            (&url, GETS_IN),
            (&url, GETS_IN),
            (&url.replace(PASSWORD, "wrong"), "authentication failed"),
            (&format!("{url}?dbname=leage"), "no such database"),
        ] {
            check_both(folder, database, &[], cause)?;
        }
        drop(pooler);
        let _pooler = Pooler::start(folder, "statement")?;
        check_server(folder, &url, &[], "statement pooling mode")
    })
}

#[test]
fn a_database_that_is_away_lets_it_start_and_failed_reads_are_logged_once() -> Result<()> {
    isolated(|| {
        let folder = scratch()?;
        let server = Server::spawn(with_secret(folder.path(), &["--database", &Postgres::url()]))?;
        assert_eq!([(); 3].map(|()| server.get(LEADERBOARD).unwrap().0), [503; 3]);
        let log = server.stop()?;
        let failures =
            Vec::from_iter(log.iter().filter(|line| line.contains("a read of the database has failed")));
        assert!((1..3).contains(&failures.len()) && failures[0].contains("Connection refused"), "{log:#?}");
        Ok(())
    })
}
