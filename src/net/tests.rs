use std::path::{Path, PathBuf};

/// Ways to open a connection or resolve a name.
const DIALLERS: &[&str] = &[
    "reqwest",
    "hyper::client",
    "hyper_util::client",
    "TcpStream::connect",
    "TcpSocket",
    "UdpSocket",
    "lookup_host",
    "to_socket_addrs",
    "hickory_resolver",
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                sources(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[test]
fn no_other_module_opens_a_connection() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    // The simulated name server uses a socket, but only to listen.
    let allowed = [root.join("net"), root.join("sim/web/names.rs")];
    let mut files = sources(&root);
    files.retain(|file| !allowed.iter().any(|path| file.starts_with(path)));
    assert!(files.len() > 20);
    for file in files {
        let text = std::fs::read_to_string(&file).unwrap();
        let dialler = DIALLERS.iter().find(|word| text.contains(*word));
        assert_eq!(
            dialler,
            None,
            "{} must use net::Guard or net::OperatorClient",
            file.display()
        );
    }
}
