//! Our own provider. It starts the app, and acts on it through any W3C WebDriver server: ChromeDriver, or Appium.

mod client;

use std::fs;
use std::fs::File;
use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use camino::Utf8Path;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use superloop_core::internal::{salient, unmet};
use superloop_protocol::{Capability, ProviderReply, ProviderRequest, RecipeStep, SideEffect, StepResult};

use self::client::{Client, Outcome, answers};
use crate::error::{ErrorKind, Result};
use crate::sys::environment::Environment;
use crate::sys::platform::user_id;

const STARTING: Duration = Duration::from_secs(60);
/// How long to wait for an element to appear, or for a view to show what a step expects.
const SETTLING: Duration = Duration::from_secs(5);
/// How long to watch for something that should not appear.
const AFTERMATH: Duration = Duration::from_secs(1);
const VIEW: &str = concat!(include_str!("webdriver/view.js"), "return view(arguments[0]);");
const DRIVER: &str = "chromedriver";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Options {
    /// The address of a running server. Without it, ChromeDriver is started.
    server: Option<String>,
    /// The session's capabilities. The default is headless Chromium.
    capabilities: Option<Map<String, Value>>,
    /// How a `target` finds its element. Defaults to `css selector`.
    using: Option<String>,
    /// Which log `logs` reads. Defaults to the browser's errors.
    log: Option<String>,
}

/// Answers a request as `loopctl provider webdriver` does. Commands run in the current directory.
pub fn provide_webdriver(request: &ProviderRequest, environment: &Environment) -> Result<ProviderReply> {
    let options = Options::deserialize(&request.settings)
        .map_err(|error| ErrorKind::Provider(format!("its settings: {error}")))?;
    if options.server.is_none() && environment.find_program(DRIVER).is_none() {
        return Err(ErrorKind::Provider(format!(
            "`{DRIVER}` is not installed; install it, or name a `server` in the settings"
        ))
        .into());
    }
    let mut reply = ProviderReply::default();
    if request.steps.is_empty() {
        use Capability::*;
        reply.capabilities =
            [Build, Launch, Logs, Screenshot, ViewTree, Tap, Type, Crash].map(|it| (it, options.effects())).into();
        return Ok(reply);
    }
    let folder =
        environment.get("SUPERLOOP_ARTIFACTS").ok_or(ErrorKind::Provider("SUPERLOOP_ARTIFACTS is not set".into()))?;
    let mut stage = Stage { options, environment, folder: folder.into(), app: None, driver: None, client: None };
    for (step, number) in request.steps.iter().zip(1..) {
        let mut result = StepResult::default();
        let kept = stage.act(step).and_then(|capture| {
            let Some((file, bytes)) = capture else { return Ok(None) };
            // Names repeat, and the engine numbers those that it keeps.
            let name = if stage.folder.join(file).exists() { format!("{number}-{file}") } else { file.to_owned() };
            Ok(fs::write(stage.folder.join(&name), bytes).map(|()| Some(name))?)
        });
        match kept {
            Ok(name) => result.artifact = name,
            Err(error) => result.error = Some(error.to_string()),
        }
        if reply.results.push_mut(result).error.is_some() {
            break;
        }
    }
    reply.target = stage.client.as_ref().map(|client| client.target.clone());
    Ok(reply)
}

impl Options {
    fn is_native(&self) -> bool {
        self.capabilities.as_ref().is_some_and(|all| all.keys().any(|key| key.starts_with("appium:")))
    }

    fn effects(&self) -> Vec<SideEffect> {
        let host = self
            .server
            .as_ref()
            .map(|url| url.parse::<ureq::http::Uri>().ok().and_then(|url| url.host().map(str::to_owned)));
        let is_far = host.is_some_and(|host| !matches!(host.as_deref(), Some("localhost" | "127.0.0.1" | "[::1]")));
        [is_far.then_some(SideEffect::Network), self.is_native().then_some(SideEffect::Device)]
            .into_iter()
            .flatten()
            .collect()
    }
}

/// A process that ends with the provider. The engine ends whatever it has started in turn.
struct Helper(Child);

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

struct Stage<'a> {
    options: Options,
    environment: &'a Environment,
    folder: &'a Utf8Path,
    // Dropped first, so that the session ends while its server lives.
    client: Option<Client>,
    driver: Option<Helper>,
    app: Option<Helper>,
}

impl Stage<'_> {
    /// Performs a step, and returns what it captured with a name for it.
    fn act(&mut self, step: &RecipeStep) -> Outcome<Option<(&'static str, Vec<u8>)>> {
        let needed = |value: &Option<String>, key| value.clone().ok_or(format!("it needs a `{key}`"));
        Ok(match step.action.ok_or("it has no `do`")? {
            Capability::Build => Some(("build.txt", self.run(&needed(&step.command, "command")?)?)),
            Capability::Launch => self.launch(step).map(|()| None)?,
            Capability::Tap => self.at(&needed(&step.target, "target")?, "click", json!({})).map(|()| None)?,
            Capability::Type => {
                let target = needed(&step.target, "target")?;
                if step.replace {
                    self.at(&target, "clear", json!({}))?;
                }
                self.at(&target, "value", json!({ "text": needed(&step.text, "text")? })).map(|()| None)?
            }
            Capability::Screenshot => {
                let picture = self.client()?.get("screenshot")?;
                Some((
                    "screenshot.png",
                    BASE64_STANDARD.decode(picture.as_str().unwrap_or_default().replace(['\r', '\n'], ""))?,
                ))
            }
            Capability::ViewTree => Some(("view-tree.txt", self.view(step)?.into_bytes())),
            Capability::Logs => Some(("logs.txt", self.logs()?.into_bytes())),
            Capability::Crash => Some(("crash.txt", self.crash(step)?)),
            other => return Err(format!("it cannot do `{other}`").into()),
        })
    }

    fn client(&self) -> Outcome<&Client> {
        Ok(self.client.as_ref().ok_or("it needs a `launch` before it")?)
    }

    /// Runs a script, and returns its output if it succeeds.
    fn run(&self, script: &str) -> Outcome<Vec<u8>> {
        let output = self.environment.shell(&format!("exec 2>&1\n{script}")).stdin(Stdio::null()).output()?;
        let said = || salient(&String::from_utf8_lossy(&output.stdout), 2000);
        if output.status.success() { Ok(output.stdout) } else { Err(format!("{}: {}", output.status, said()).into()) }
    }

    /// Starts a server on a free `$PORT`, and returns it with the address at which it then answers.
    fn serve(&self, script: &str, url: &str, log: &str) -> Outcome<(Helper, String)> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
        let (url, output) = (url.replace("$PORT", &port), File::create(self.folder.join(log))?);
        let mut command = self.environment.shell(script);
        let mut server =
            Helper(command.env("PORT", port).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).spawn()?);
        let has_failed =
            |server: &mut Helper| server.0.try_wait().is_ok_and(|exit| exit.is_some_and(|exit| !exit.success()));
        match patiently(
            STARTING,
            || (has_failed(&mut server), answers(&url)),
            |(has_failed, is_up)| *has_failed || *is_up,
        ) {
            (_, true) => Ok((server, url)),
            _ => Err(format!("its `url` gives no page: {}", self.said_in(log)?).into()),
        }
    }

    fn said_in(&self, log: &str) -> Outcome<String> {
        Ok(salient(&String::from_utf8_lossy(&fs::read(self.folder.join(log))?), 2000))
    }

    /// With a `url`, the command is the app's server. Without, it only installs the app.
    fn launch(&mut self, RecipeStep { command, url, .. }: &RecipeStep) -> Outcome<()> {
        (self.client, self.driver, self.app) = (None, None, None);
        let mut url = url.clone();
        match (command, &mut url) {
            (Some(script), Some(url)) => {
                (self.app, *url) = self.serve(script, url, "app.log").map(|(app, url)| (Some(app), url))?
            }
            (Some(script), None) => drop(self.run(script)?),
            (None, Some(url)) if !patiently(STARTING, || answers(url), |is_up| *is_up) => {
                Err("its `url` gives no page")?
            }
            (None, _) => {}
        }
        let server = match &self.options.server {
            Some(server) => server.clone(),
            None => {
                let (driver, server) =
                    self.serve(&format!("exec {DRIVER} --port=$PORT"), "http://127.0.0.1:$PORT/status", "driver.log")?;
                self.driver = Some(driver);
                server.replace("/status", "")
            }
        };
        let capabilities = self.options.capabilities.clone().map_or_else(headless_chromium, Value::Object);
        let client = self.client.insert(Client::open(&server, capabilities)?);
        client.post("timeouts", json!({ "implicit": SETTLING.as_millis() }))?;
        url.map_or(Ok(()), |url| client.post("url", json!({ "url": url })).map(drop))
    }

    fn at(&self, target: &str, verb: &str, body: Value) -> Outcome<()> {
        let (client, using) = (self.client()?, self.options.using.as_deref().unwrap_or("css selector"));
        let found = client.post("element", json!({ "using": using, "value": target }))?;
        let element =
            found.as_object().and_then(|it| it.values().next()?.as_str()).ok_or("the server returned no element")?;
        client.post(&format!("element/{element}/{verb}"), body).map(drop)
    }

    /// A page's source would also match what is only in its scripts, or hidden.
    fn view(&self, step: &RecipeStep) -> Outcome<String> {
        let (client, script) = (self.client()?, json!({ "script": VIEW, "args": [step.target] }));
        if step.matches.is_empty() {
            std::thread::sleep(AFTERMATH);
        }
        let look = || {
            let view = if self.options.is_native() {
                client.get("source")
            } else {
                client.post("execute/sync", script.clone())
            };
            view.map(|view| view.as_str().unwrap_or_default().to_owned())
        };
        patiently(SETTLING, look, |view| view.as_ref().map_or(true, |view| unmet(step, view).is_empty()))
    }

    fn logs(&self) -> Outcome<String> {
        std::thread::sleep(AFTERMATH);
        let entries =
            self.client()?.post("se/log", json!({ "type": self.options.log.as_deref().unwrap_or("browser") }))?;
        let messages = entries.as_array().into_iter().flatten().filter_map(|entry| entry["message"].as_str());
        // The browser requests that on its own.
        Ok(messages
            .filter(|message| !message.contains("/favicon.ico "))
            .map(|message| format!("{message}\n"))
            .collect())
    }

    /// What its command lists or, without one, how the app's server has failed.
    fn crash(&mut self, step: &RecipeStep) -> Outcome<Vec<u8>> {
        let exit = self.app.as_mut().map(|app| app.0.try_wait()).transpose()?.flatten();
        match (&step.command, exit.filter(|exit| !exit.success())) {
            (Some(script), _) => self.run(script),
            (None, Some(exit)) => Ok(format!("{exit}\n{}", self.said_in("app.log")?).into_bytes()),
            (None, None) => Ok(Vec::new()),
        }
    }
}

fn headless_chromium() -> Value {
    let quiet = "--headless --disable-gpu --disable-quic --disable-dev-shm-usage --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --window-size=1024,768";
    // Chromium does not otherwise start as root.
    let args = Vec::from_iter(quiet.split(' ').chain((user_id() == 0).then_some("--no-sandbox")));
    json!({ "goog:chromeOptions": { "args": args }, "goog:loggingPrefs": { "browser": "SEVERE" } })
}

/// Polls until the result is acceptable or `max_wait` has passed.
fn patiently<T>(max_wait: Duration, mut look: impl FnMut() -> T, will_do: impl Fn(&T) -> bool) -> T {
    let started = Instant::now();
    loop {
        match look() {
            seen if will_do(&seen) || started.elapsed() > max_wait => return seen,
            _ => std::thread::sleep(Duration::from_millis(100)),
        }
    }
}
