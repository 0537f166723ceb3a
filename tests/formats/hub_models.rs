//! A tokenizer opens by its model's name. The crate's own tests have the rules for each file.

use std::process::Command;

use feedrail::Tokenizer;

use crate::cargo::succeeded;
use crate::common::child::{child_case, passes};
use crate::common::corpus::needs;
use crate::common::*;
use crate::hub_machine::child_in;
use crate::hub_server::Hub;
use crate::samples::*;

const TOKEN: &str = "hf_dummy";
const TOKENIZER: &str = include_str!("../../integrations/candle/tokenizer.json");

/// In a child, opens the model that the case names. It prints the error, or checks the ids.
fn is_child() -> bool {
    let Some(name) = child_case() else {
        return false;
    };
    let folder = Folder::new();
    folder.put("tokenizer.json", TOKENIZER);
    let local = Tokenizer::open(folder.path().join("tokenizer.json")).unwrap();
    let ids = |tokenizer: Tokenizer| tokenizer.encode("To be, or not").unwrap();
    match Tokenizer::open(format!("hf://{name}")) {
        Ok(tokenizer) => assert_eq!(ids(tokenizer), ids(local)),
        Err(error) => eprint!("{error}"),
    }
    true
}

fn private_model() -> Hub {
    let hub = Hub::start();
    hub.state().token = Some(TOKEN);
    let files = [
        ("tokenizer.json", TOKENIZER),
        ("tokenizer_config.json", "{}"),
        ("model.safetensors", "weights"),
    ];
    hub.commit("main", files);
    hub
}

#[test]
fn the_variables_give_the_address_and_the_token() {
    if is_child() {
        return;
    }
    let (hub, home) = (private_model(), Folder::new());
    let error = |name, token| passes(child_in(&home, &hub, name).env("HF_TOKEN", token));
    assert_eq!(error("old", TOKEN), "");
    assert_mentions(&error("me/model", "hf_wrong"), &["me/model", "HF_TOKEN"]);
}

#[test]
#[ignore = "needs FEEDRAIL_PYTHON, a Python with huggingface_hub"]
fn offline_the_command_in_the_error_settles_it() {
    if is_child() {
        return;
    }
    let (hub, home) = (private_model(), Folder::new());
    let variables = [("HF_HUB_OFFLINE", "1"), ("HF_TOKEN", TOKEN)];
    let error = || passes(child_in(&home, &hub, "me/model").envs(variables));
    let advice = error();
    let command = advice.split('`').find_map(|part| part.strip_prefix("hf "));
    let mut client = Command::new(needs("FEEDRAIL_PYTHON"));
    client.arg(fixture("hub_client.py"));
    client.args(command.unwrap().split(' '));
    client.env_clear().env("HOME", home.path()).envs([
        ("HF_ENDPOINT", &*hub.api.url),
        ("HF_TOKEN", TOKEN),
        ("HF_HUB_DISABLE_TELEMETRY", "1"),
        ("HF_HUB_DISABLE_UPDATE_CHECK", "1"),
    ]);
    succeeded(client.output().unwrap());
    hub.take_requests();
    assert_eq!(error(), "");
    assert!(hub.take_requests().is_empty());
}
