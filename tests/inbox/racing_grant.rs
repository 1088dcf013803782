//! A grant or a rule that comes between a call's verdict and its record.

use std::cell::Cell;

use askgate_gate::{Adapter, Admission, CallId, Gate, HostCall, HostOptions, Time};
use askgate_hosts::clients::SETUPS;
use askgate_hosts::{FileFlags, environment, tools};
use askgate_policy::Lifetime;
use serde_json::json;

use crate::support::{Sandbox, hold};

/// The gate asks for the title just before it records a held call.
struct WhenAskedForTitle<F>(Cell<Option<F>>);

impl<F: FnOnce()> Adapter for WhenAskedForTitle<F> {
    fn title(&self) -> Option<String> {
        self.0.take()?();
        None
    }
}

#[test]
fn the_call_is_judged_again_and_not_left_pending() {
    for flags in [&["--for", "session"][..], &["--always"]] {
        let sandbox = Sandbox::with_rules(json!([]));
        let first = hold(&sandbox, "a", "frob logs");
        let approve = || _ = sandbox.run(&[&["approve", &first], flags].concat()).ok();

        let files = FileFlags { policy: Some(sandbox.policy()), db: Some(sandbox.db()) }.locate().unwrap();
        let mut env = environment(Some(&sandbox.project)).unwrap();
        env.folders.project = env.resolve(&sandbox.project);
        let id = CallId::new(&SETUPS[0].profile().host, "a".into(), None, None);
        let options = HostOptions { max_wait: Some(Lifetime::DEFAULT), ..HostOptions::default() };
        let call = HostCall::new(id, tools::shell_call("frob logs -n 5", env), options);
        let admission =
            Gate::open(files).unwrap().present(&call, &WhenAskedForTitle(Some(approve).into()), Time::now());
        assert!(matches!(admission, Ok(Admission::Answered(_))), "{flags:?}: {admission:?}");
        assert_eq!(sandbox.records(&["audit", "--limit", "1"])[0]["effect"], "allow");
    }
}
