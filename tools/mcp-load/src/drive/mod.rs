//! The closed-loop load generator: each connection sends its next call when the last one ends.

mod transport;
mod usage;
mod workload;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hdrhistogram::Histogram;
use hyper::Uri;
use serde::Serialize;

use transport::{Client, Revision, StdioServer};
use usage::Usage;
use workload::Workload;

/// No phase runs longer than this, whatever the options say.
const MAX_SECONDS: f64 = 600.0;
/// A connection stops after this many failures in a row, so a dead target ends the run.
const MAX_CONSECUTIVE_FAILURES: u32 = 100;

#[derive(clap::Args)]
pub struct Options {
    /// Streamable HTTP endpoint, which must be on loopback.
    #[arg(long, required_unless_present = "command", conflicts_with = "command")]
    url: Option<Uri>,
    /// Extra HTTP header. May be repeated.
    #[arg(long = "header", short = 'H', value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// Protocol revision to speak.
    #[arg(long, value_enum, default_value_t = Revision::Handshake)]
    revision: Revision,
    /// HTTP connections, each with its own session; on stdio, calls in flight on the one pipe.
    #[arg(long, short, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=4096))]
    connections: u16,
    /// Seconds to measure for [default: 5, or at most 600 with --count].
    #[arg(long, short, value_parser = parse_seconds)]
    duration: Option<Duration>,
    /// Stop after this many calls.
    #[arg(long, short = 'n')]
    count: Option<u64>,
    /// Seconds of load before measuring. Failures in it still count.
    #[arg(long, default_value = "0.5", value_parser = parse_seconds)]
    warmup: Duration,
    /// Seconds after which a call, or the handshake, has failed.
    #[arg(long, default_value = "30", value_parser = parse_seconds)]
    timeout: Duration,
    #[command(flatten)]
    workload: workload::Options,
    /// Report CPU and memory for this process and its descendants [default: the stdio command].
    #[arg(long)]
    pid: Option<u32>,
    /// Command that speaks MCP on stdio.
    #[arg(last = true)]
    command: Vec<String>,
}

fn parse_seconds(text: &str) -> Result<Duration> {
    let seconds: f64 = text.parse()?;
    ensure!((0.0..=MAX_SECONDS).contains(&seconds), "must be between 0 and {MAX_SECONDS}");
    Ok(Duration::from_secs_f64(seconds))
}

/// Rates and latencies cover verified calls only.
#[derive(Serialize)]
pub struct Report {
    calls: u64,
    failures: u64,
    seconds: f64,
    calls_per_s: f64,
    p50_us: f64,
    p99_us: f64,
    max_us: f64,
    cpu_us_per_call: Option<f64>,
    peak_rss_mb: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spawn_to_list_ms: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_failure: Option<String>,
}

impl Report {
    pub fn passed(&self) -> bool {
        self.calls > 0 && self.failures == 0
    }
}

struct Tally {
    latency_ns: Histogram<u64>,
    failures: u64,
    first_failure: Option<String>,
}

/// State that the connections share.
struct Run {
    workload: Workload,
    timeout: Duration,
    calls_left: Cell<u64>,
    tally: RefCell<Tally>,
}

impl Run {
    async fn phase(self: &Rc<Self>, clients: Vec<Client>, duration: Duration, count: u64) -> Result<Vec<Client>> {
        self.tally.borrow_mut().latency_ns.reset();
        self.calls_left.set(count);
        let deadline = Instant::now() + duration;
        let tasks: Vec<_> = clients
            .into_iter()
            .map(|client| tokio::task::spawn_local(Rc::clone(self).call_until(client, deadline)))
            .collect();
        let mut clients = Vec::new();
        for task in tasks {
            clients.push(task.await??);
        }
        Ok(clients)
    }

    async fn call_until(self: Rc<Self>, mut client: Client, deadline: Instant) -> Result<Client> {
        let mut consecutive_failures = 0;
        while Instant::now() < deadline && self.calls_left.get() > 0 && consecutive_failures < MAX_CONSECUTIVE_FAILURES
        {
            self.calls_left.update(|left| left - 1);
            let outcome = within(self.timeout, self.workload.run_once(&mut client)).await;
            let mut tally = self.tally.borrow_mut();
            match outcome {
                Ok(latency) => {
                    consecutive_failures = 0;
                    tally.latency_ns.record(latency.as_nanos().try_into()?)?;
                }
                Err(error) => {
                    consecutive_failures += 1;
                    tally.failures += 1;
                    tally.first_failure.get_or_insert(format!("{error:#}"));
                }
            }
        }
        Ok(client)
    }
}

async fn within<T>(limit: Duration, future: impl Future<Output = Result<T>>) -> Result<T> {
    (tokio::time::timeout(limit, future).await).context("timed out")?
}

pub async fn run(options: Options) -> Result<Report> {
    let workload = Workload::new(&options.workload)?;
    let mut clients = Vec::new();
    let Some(url) = &options.url else {
        let spawned = Instant::now();
        let server = StdioServer::spawn(&options.command)?;
        clients.resize_with(options.connections.into(), || Client::stdio(&server, options.revision));
        within(options.timeout, clients[0].handshake()).await?;
        within(options.timeout, workload::first_listing(&mut clients[0])).await?;
        let startup = spawned.elapsed();
        let report = measure(&options, workload, clients, options.pid.or(server.pid())).await;
        server.shut_down().await;
        return Ok(Report { spawn_to_list_ms: Some(rounded(startup.as_secs_f64() * 1e3)), ..report? });
    };
    for _ in 0..options.connections {
        let mut client = Client::http(url, &options.headers, options.revision)?;
        within(options.timeout, client.handshake()).await?;
        clients.push(client);
    }
    measure(&options, workload, clients, options.pid).await
}

async fn measure(options: &Options, workload: Workload, clients: Vec<Client>, pid: Option<u32>) -> Result<Report> {
    let run = Rc::new(Run {
        workload,
        timeout: options.timeout,
        calls_left: Cell::new(0),
        tally: RefCell::new(Tally { latency_ns: Histogram::new(3)?, failures: 0, first_failure: None }),
    });
    let count = options.count.unwrap_or(u64::MAX);
    let default_seconds = options.count.map_or(5.0, |_| MAX_SECONDS);
    let duration = (options.duration).unwrap_or(Duration::from_secs_f64(default_seconds));

    let clients = run.phase(clients, options.warmup, count).await?;
    let before = pid.map(Usage::of_tree).transpose()?;
    let started = Instant::now();
    let clients = run.phase(clients, duration, count).await?;
    let seconds = started.elapsed().as_secs_f64();
    let after = pid.map(Usage::of_tree).transpose()?;
    for client in clients {
        // Ending a session is a courtesy, which a server may refuse.
        let _ = within(Duration::from_secs(1), client.close()).await;
    }

    let tally = run.tally.borrow();
    let calls = tally.latency_ns.len();
    let latency_us = |quantile| rounded(tally.latency_ns.value_at_quantile(quantile) as f64 / 1e3);
    Ok(Report {
        calls,
        failures: tally.failures,
        seconds: rounded(seconds),
        calls_per_s: rounded(calls as f64 / seconds),
        p50_us: latency_us(0.5),
        p99_us: latency_us(0.99),
        max_us: latency_us(1.0),
        cpu_us_per_call: before
            .zip(after)
            .filter(|_| calls > 0)
            .map(|(before, after)| rounded(after.cpu.saturating_sub(before.cpu).as_secs_f64() * 1e6 / calls as f64)),
        peak_rss_mb: after.map(|usage| rounded(usage.peak_rss_kib as f64 / 1024.0)),
        spawn_to_list_ms: None,
        first_failure: tally.first_failure.clone(),
    })
}

fn rounded(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}
