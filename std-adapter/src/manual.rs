//! Makes every Rust snippet in the README and the manual a doctest.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(#[doc = include_str!(concat!("../../", $path))] mod $name {})*
    };
}

pages! {
    readme: "README.md",
    diagnosis: "docs/diagnosis.md",
    fork_join: "docs/fork-join.md",
    process: "docs/process.md",
    queues: "docs/queues.md",
    scheduling: "docs/scheduling.md",
    services: "docs/services.md",
    stages: "docs/stages.md",
    thread_pool: "docs/thread-pool.md",
}
