//! Getting a model onto a machine: by download, by bundle, as a GGUF file and as a checkpoint.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use serde_json::json;

use crate::model::{TRIAGE, add_rivals, with_model};
use crate::scratch::Scratch;

fn installed(scratch: &Scratch) -> Vec<String> {
    let list = scratch.ok("hotdiff model list");
    let present = list.lines().filter(|line| !line.contains("not installed"));
    present
        .map(|line| {
            line.split_whitespace()
                .take(2)
                .collect::<Vec<_>>()
                .join(" ")
        })
        .collect()
}

/// A tiny llama of random weights in Hugging Face's layout, in two shards.
fn write_checkpoint(scratch: &Scratch, folder: &str, seed: u64) {
    let write = |name: &str, bytes: &[u8]| scratch.write(&format!("{folder}/{name}"), bytes);
    let config = json!({"model_type": "llama", "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1,
        "num_attention_heads": 2, "max_position_embeddings": 512, "rms_norm_eps": 1e-5, "tie_word_embeddings": true});
    write("config.json", format!("\u{feff}{config}").as_bytes());
    let tokenizer = json!({"pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": {"?": 0, "if": 1}, "unk_token": "?"}});
    write("tokenizer.json", tokenizer.to_string().as_bytes());
    write("README.md", b"---\nlicense: mit\n---\n");
    write("LICENSE.txt", b"Do as you like.");
    let layer = "input_layernorm post_attention_layernorm self_attn.q_proj self_attn.k_proj \
                 self_attn.v_proj self_attn.o_proj mlp.gate_proj mlp.up_proj mlp.down_proj";
    let mut random = fastrand::Rng::with_seed(seed);
    for (shard, prefix, names) in [
        (1, "model", "embed_tokens norm"),
        (2, "model.layers.0", layer),
    ] {
        let (mut header, mut data) = (json!({}), Vec::new());
        for name in names.split(' ') {
            let (start, shape) = (
                data.len(),
                vec![32; if name.ends_with("norm") { 1 } else { 2 }],
            );
            data.extend(
                (0..shape.iter().product()).flat_map(|_: usize| (random.f32() - 0.5).to_le_bytes()),
            );
            header[format!("{prefix}.{name}.weight")] =
                json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]});
        }
        let header = header.to_string().into_bytes();
        let file = [&(header.len() as u64).to_le_bytes()[..], &header, &data].concat();
        write(&format!("model-0000{shard}-of-00002.safetensors"), &file);
    }
}

fn with_tiny_bundle() -> Scratch {
    let scratch = Scratch::new();
    write_checkpoint(&scratch, "Tiny Llama", 1);
    scratch.ok("hotdiff model import 'Tiny Llama'; hotdiff model export; rm -r models");
    scratch
}

#[test]
fn an_exported_model_gives_the_same_report_elsewhere() {
    let scratch = with_model();
    add_rivals(&scratch);
    let here = scratch.json(TRIAGE);
    assert_eq!(here["model"]["name"], "smollm2-135m");
    scratch.ok("hotdiff model export; rm -r models; mkdir open; cd open; tar -xf ../smollm2-135m.tar
         sha256sum --check SHA256SUMS; grep -q 'Apache License' LICENSE; hotdiff model import ../smollm2-135m.tar");
    assert_eq!(scratch.json(TRIAGE), here);

    scratch.ok("mkdir app; cp $(which hotdiff) app; mv models app; ln -s app/hotdiff link");
    let beside = scratch.json_of(&format!("./link {TRIAGE} --format json"));
    assert_eq!(beside, here);
}

#[test]
fn every_kind_of_source_is_imported_and_scores() {
    let scratch = with_tiny_bundle();
    write_checkpoint(&scratch, "models--acme--Cached/snapshots/abc", 2);
    scratch.ok("mkdir open; tar -xf tiny-llama.tar -C open; gzip -k tiny-llama.tar; cp open/model.gguf Own.Q8.GGUF
         hotdiff model import tiny-llama.tar.gz; hotdiff model import open --name unpacked
         hotdiff model import Own.Q8.GGUF; hotdiff model import models--acme--Cached
         cat tiny-llama.tar | hotdiff model import /dev/stdin --name piped");
    let names = ["cached", "own.q8", "piped", "tiny-llama", "unpacked"];
    assert_eq!(
        installed(&scratch),
        names.map(|name| format!("{name} installed"))
    );
    assert_eq!(
        scratch.ok("hotdiff model verify").matches("intact").count(),
        5
    );
    assert_eq!(
        scratch.ok("cat models/tiny-llama/LICENSE"),
        "Do as you like."
    );
    assert!(scratch.ok("hotdiff model list").contains("mit  Tiny Llama"));
    add_rivals(&scratch);
    assert_eq!(
        scratch.json(&format!("{TRIAGE} --model own.q8"))["model"]["name"],
        "own.q8"
    );

    scratch.refused("model import open --name cached", &["cached", "--replace"]);
    scratch.refused("model import open --name ../up", &["../up", "--name"]);
    scratch.ok("hotdiff model import open --name cached --replace; cmp models/{cached,unpacked}/model.gguf");
}

#[test]
fn a_bundle_of_version_1_is_imported() {
    let scratch = Scratch::new();
    scratch.ok("hotdiff model import $SAMPLES/stored/bundle-v1.tar");
    add_rivals(&scratch);
    assert_eq!(scratch.json(TRIAGE)["model"]["name"], "tiny-llama");
}

#[test]
fn nothing_damaged_is_installed() {
    let scratch = with_tiny_bundle();
    let bundle = std::fs::read(scratch.path("tiny-llama.tar")).unwrap();
    let mut flipped = bundle.clone();
    flipped[bundle.len() - 3000] ^= 1;
    scratch.write("flipped", flipped);
    scratch.write("cut", &bundle[..bundle.len() - 3000]);
    scratch.write(
        "pointer/model.safetensors",
        "version https://git-lfs.github.com/spec/v1\n",
    );
    scratch.ok(
        "tar -xOf tiny-llama.tar model.gguf > whole; head -c -900 whole > cut.gguf; mkdir empty
         cp -r Tiny* other; sed -i s/llama/gpt2/ other/config.json; rm Tiny*/model-00002*",
    );
    for (source, cause) in [
        ("flipped", "hash"),
        ("cut", "cut short"),
        ("cut.gguf", "cut short"),
        ("pointer", "git lfs pull"),
        ("empty", "no safetensors"),
        ("other", "only plain llama"),
        ("Tiny*", "cannot find tensor"),
        ("$SAMPLES/demo/change.diff", "no bundle"),
    ] {
        scratch.refused(
            &format!("model import {source}"),
            &["nothing was installed", cause],
        );
    }
    assert_eq!(scratch.ok("ls -A models"), ".lock\n");
}

#[test]
fn a_killed_import_and_several_at_once_do_no_harm() {
    let scratch = with_tiny_bundle();
    scratch.ok(
        "mkfifo slow; hotdiff model import slow & exec 3>slow; head -c -3000 tiny-llama.tar >&3
         until [ -s models/.partial/new/model.gguf ]; do sleep 0.05; done; kill -KILL $!",
    );
    assert_eq!(installed(&scratch), [""; 0]);
    scratch.ok(
        "for turn in 1 2 3 4; do hotdiff model import tiny-llama.tar & all+=($!); done
         for one in ${all[@]}; do wait $one; done; hotdiff model verify",
    );
    assert_eq!(scratch.ok("LC_ALL=C ls -A models"), ".lock\ntiny-llama\n");
}

/// A mirror that has the wrong bytes for every file, and adds `headers` to each answer. It tells the
/// requests that it gets.
fn wrong_mirror(headers: &'static str) -> (String, Receiver<String>) {
    let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request = lines
                .take_while(|line| !line.is_empty())
                .collect::<Vec<_>>()
                .join("\n");
            let body = if request.starts_with("HEAD") {
                ""
            } else {
                "{}"
            };
            _ = sender.send(request);
            _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\n{headers}ETag: \"1\"\r\nX-Repo-Commit: {:040}\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{body}",
                1
            );
        }
    });
    (address, requests)
}

#[test]
fn a_pull_asks_its_mirror_for_three_files_and_trusts_none() {
    check_pull("");
    check_pull("X-Xet-Hash: 00ff\r\n");
}

fn check_pull(headers: &'static str) {
    let (scratch, (mirror, requests)) = (Scratch::new(), wrong_mirror(headers));
    let pull = format!("HF_ENDPOINT={mirror} HF_TOKEN=secret hotdiff model pull");
    assert!(
        scratch
            .run(&format!("HF_HUB_OFFLINE=1 {pull}"))
            .stderr
            .contains("HF_HUB_OFFLINE")
    );
    assert_eq!(requests.try_iter().count(), 0);

    let outcome = scratch.run(&pull);
    assert!(
        outcome.status == 2 && outcome.stderr.contains("SHA-256"),
        "{}",
        outcome.stderr
    );
    assert_eq!(scratch.ok("ls -A models"), ".lock\n");
    let requests: Vec<_> = requests.try_iter().collect();
    assert_eq!(
        requests.iter().filter(|it| it.starts_with("GET ")).count(),
        3,
        "{requests:?}"
    );
    for request in requests {
        assert!(
            request.contains("/resolve/12fd25f7") && !request.contains("secret"),
            "{request}"
        );
    }
}
