//! A scripted model server on loopback, for the wire formats of Anthropic, OpenAI and Gemini.

#[path = "model/wire.rs"]
mod wire;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// One reply of the model, which each wire format spells in its agent's own tools.
#[derive(Clone)]
pub(crate) enum Step {
    Read(&'static str),
    /// A path, a whole line of it, and what takes that line's place.
    Edit(&'static str, &'static str, &'static str),
    Shell(&'static str),
    /// A tool by its name on the wire.
    Call(&'static str, Value),
    Say(&'static str),
    /// Ends the turn with this object, through the tool for structured output if there is one.
    Answer(Value),
    /// An HTTP status, and the seconds of its `retry-after`.
    Refuse(u16, Option<u32>),
    /// An HTTP status and its whole body.
    Raw(u16, Value),
    Hang,
}

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) path: String,
    pub(crate) headers: Vec<String>,
    pub(crate) body: Value,
}

impl Request {
    pub(crate) fn has(&self, text: &str) -> bool {
        let quoted = json!(text).to_string();
        self.body.to_string().contains(&quoted[1..quoted.len() - 1])
    }
}

pub(crate) struct Model {
    pub(crate) address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Model {
    /// Answers each request with the next step, and then with the last one for ever.
    pub(crate) fn start(script: Vec<Step>) -> Self {
        Self::answering(move |_, number| script[number.min(script.len() - 1)].clone())
    }

    /// Answers as `respond` says, given a request and the number of those before it.
    pub(crate) fn answering(respond: impl Fn(&Request, usize) -> Step + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let requests = model.requests.clone();
        std::thread::spawn(move || {
            let mut hanging = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let Some(request) = read(&stream).ok().filter(|request| !request.body.is_null()) else { continue };
                let mut requests = requests.lock().unwrap();
                let number = requests.len();
                let step = match wire::is_aside(&request) {
                    true => Step::Say("Aside."),
                    false => {
                        requests.push(request.clone());
                        respond(&request, number)
                    }
                };
                match step {
                    Step::Hang => hanging.push(stream),
                    _ => drop(stream.write_all(wire::respond(&step, &request, number).as_bytes())),
                }
            }
        });
        model
    }

    /// Those that the script answered.
    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

/// An evaluator's answer, with a verdict on each of the six aspects and of `criteria` criteria.
pub(crate) fn verdict(verdict: &str, critique: &str, criteria: usize) -> Value {
    let aspects = ["correctness", "fit", "security", "tests", "style", "performance"].map(String::from);
    let ids = (1..=criteria).map(|number| format!("criterion-{number}")).chain(aspects);
    let criteria: Vec<_> =
        ids.map(|id| json!({"id": id, "verdict": verdict, "summary": "I read the change."})).collect();
    json!({"verdict": verdict, "critique": critique, "criteria": criteria})
}

/// Without a body, that is null.
pub(crate) fn read(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let mut headers: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = headers.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default().to_owned();
    headers.iter_mut().for_each(|header| header.make_ascii_lowercase());
    let length = headers.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let body = length.map(|length| serde_json::from_reader(reader.take(length))).transpose()?;
    Ok(Request { path, body: body.unwrap_or_default(), headers })
}
