//! Servers that the user or another check has running.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Child, Stdio};

use crate::support::env::{FIX, TestEnv, wait_until};
use crate::tool;

/// Uses any server that is listening, as Playwright does, and otherwise starts its own. It also needs the database.
const CHECK: &str = r#"
import http.server, sys, threading, urllib.request
def get(port, name): return urllib.request.urlopen(f"http://127.0.0.1:{port}/{name}").read()
site, database = map(int, sys.argv[1:])
get(database, "")
try:
    page = get(site, "page")
except OSError:
    server = http.server.HTTPServer(("127.0.0.1", site), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    page = get(site, "page")
sys.exit(page != b"Welcome\n" or open("answer").read() != "42\n")
"#;

struct Server(Child, u16);

impl Server {
    fn start(env: &TestEnv, dir: &Path) -> Self {
        let port = free_port();
        let mut command = env.command("python");
        command.args(["-m", "http.server", "--bind", "127.0.0.1", &port.to_string()]).current_dir(dir);
        let server = Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), port);
        wait_until("the server", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn project() -> TestEnv {
    let env = TestEnv::repository();
    env.lend("bwrap");
    symlink(tool("python/bin/python").canonicalize().unwrap(), env.root.join("bin/python")).unwrap();
    env.write("check.py", CHECK);
    env.write("page", "Welcome\n");
    env.commit();
    env
}

#[test]
fn a_server_from_the_checkout_never_answers_but_a_database_does() {
    let env = project();
    let (site, database) = (Server::start(&env, &env.project), Server::start(&env, &env.root.join("home")));
    let check = format!("python check.py {} {}", site.1, database.1);
    let breaks = format!("{FIX}; echo broken > page");
    env.run(&check, &breaks, &["--name", "broken", "--max-iterations", "1"]).exits(2);
    env.run(&check, FIX, &[]).exits(0).says(&format!("do not use the server on port {}", site.1));
    for backend in ["landlock", "local"] {
        let flags = ["--name", backend, "--backend", backend];
        env.run(&check, &breaks, &flags)
            .exits(1)
            .says(&format!("the server on port {} runs from your checkout", site.1));
        env.run("grep 42 answer", FIX, &flags).exits(0);
    }
}

#[test]
fn parallel_checks_lose_no_attempt_to_a_port() {
    for backend in ["sandbox", "local"] {
        let env = project();
        let serve =
            format!("import socket, time; s = socket.create_server(('127.0.0.1', {})); time.sleep(2)", free_port());
        env.write("serve.py", serve);
        let parts = ["aa", "bb"]
            .map(|id| format!("{{id: {id}, objective: Make it, verify: [test -e {id} && python serve.py]}}"));
        env.write("../goal.yaml", format!("goal: Two pages\nverify: [test -e aa]\nparts: [{}]", parts.join(", ")));
        let flags = ["--jobs", "2", "--backend", backend, "--agent-cmd", "touch $SUPERLOOP_PART", "--json"];
        let report = env.loopctl(&[&["run", "--file", "../goal.yaml"][..], &flags].concat()).exits(0).json();
        assert_eq!(report["iterations"], 2);
    }
}

#[test]
fn a_databases_socket_works_and_any_other_is_named_before_an_attempt() {
    let env = project();
    let id = fastrand::u32(..);
    let [known, other] = [format!("/tmp/.s.PGSQL.{id}"), format!("/tmp/other-{id}.sock")];
    let _sockets = [&known, &other].map(|path| std::os::unix::net::UnixListener::bind(path).unwrap());
    for (name, path) in [("known", &known), ("other", &other)] {
        env.write(&format!("{name}.py"), format!("import socket\nsocket.socket(socket.AF_UNIX).connect('{path}')"));
    }
    let run = |name: &str| env.run(&format!("python {name}.py && grep 42 answer"), FIX, &["--name", name]);
    run("known").exits(0);
    run("other").exits(1).says(&format!("writableByChecks: [{other}]"));
    env.write("../home/.config/superloop/settings.yaml", format!("writableByChecks: [{other}]"));
    run("other").exits(0);
    [known, other].iter().for_each(|path| std::fs::remove_file(path).unwrap());
}
