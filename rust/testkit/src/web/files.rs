//! A small HTTP server for the files of an export. It is for trials: `rust/server/deploy` has the real thing.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;

const MAX_REQUEST_BYTES: usize = 16 * 1024;
const TIMEOUT: Duration = Duration::from_secs(60);
/// A browser opens six connections to a server, and may leave them idle.
const THREADS: usize = 32;

/// Whether pages get the two headers that an export with threads needs.
#[derive(Clone, Copy, PartialEq)]
pub enum Isolation {
    Off,
    On,
}

/// Serves `folder` for as long as the process lives.
pub fn serve(listener: &TcpListener, folder: &Path, isolation: Isolation) {
    std::thread::scope(|scope| {
        for _ in 0..THREADS {
            // A browser that has hung up needs no answer.
            scope.spawn(|| {
                listener.incoming().flatten().for_each(|socket| _ = answer(&socket, folder, isolation))
            });
        }
    });
}

fn answer(mut socket: &TcpStream, folder: &Path, isolation: Isolation) -> Result<()> {
    socket.set_read_timeout(Some(TIMEOUT))?;
    socket.set_write_timeout(Some(TIMEOUT))?;
    let (method, target) = read_request(socket)?;
    let mut headers = String::from("Connection: close\r\nCache-Control: no-store\r\n");
    if isolation == Isolation::On {
        headers +=
            "Cross-Origin-Opener-Policy: same-origin\r\nCross-Origin-Embedder-Policy: require-corp\r\n";
    }
    let Some(path) = file_for(folder, &target) else {
        return Ok(write!(socket, "HTTP/1.1 404 Not Found\r\n{headers}Content-Length: 0\r\n\r\n")?);
    };
    let (mut file, kind) = (File::open(&path)?, content_type(&path));
    headers += &format!("Content-Type: {kind}\r\nContent-Length: {}\r\n", file.metadata()?.len());
    socket.write_all(format!("HTTP/1.1 200 OK\r\n{headers}\r\n").as_bytes())?;
    if method != "HEAD" {
        io::copy(&mut file, &mut socket)?;
    }
    Ok(())
}

/// The method and the target.
fn read_request(mut socket: &TcpStream) -> Result<(String, String)> {
    let (mut bytes, mut length) = ([0; MAX_REQUEST_BYTES], 0);
    loop {
        let read = socket.read(&mut bytes[length..])?;
        ensure!(read > 0, "the request is cut short, or too long");
        length += read;
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(&bytes[..length])?.is_complete() {
            let (method, target) = request.method.zip(request.path).context("it is no request")?;
            return Ok((method.to_owned(), target.to_owned()));
        }
    }
}

fn file_for(folder: &Path, target: &str) -> Option<PathBuf> {
    let name = percent_decode_str(target.split('?').next()?.strip_prefix('/')?).decode_utf8().ok()?;
    let is_inside = Path::new(&*name).components().all(|part| matches!(part, Component::Normal(_)));
    let path = folder.join(&*name);
    let path = if path.is_dir() { path.join("index.html") } else { path };
    (is_inside && path.is_file()).then_some(path)
}

fn content_type(path: &Path) -> &'static str {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript",
        Some("json") => "application/json",
        Some("png") => "image/png",
        Some("wasm") => "application/wasm",
        _ => "application/octet-stream",
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn it_serves_the_files_of_its_folder_and_no_others() -> Result<()> {
        let (top, listener) = (crate::scratch()?, TcpListener::bind("127.0.0.1:0")?);
        let (folder, address) = (top.path().join("game"), listener.local_addr()?);
        fs::create_dir(&folder)?;
        for name in ["game/index.html", "game/my game.wasm", "outside"] {
            fs::write(top.path().join(name), name)?;
        }
        std::thread::spawn(move || serve(&listener, &folder, Isolation::On));
        let get = |target: &str| -> Result<String> {
            let mut socket = TcpStream::connect(address)?;
            write!(socket, "GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n")?;
            Ok(io::read_to_string(socket)?)
        };
        let page = get("/?x=1")?;
        assert!(
            page.contains("Embedder-Policy: require-corp") && page.ends_with("game/index.html"),
            "{page}"
        );
        assert!(get("/my%20game.wasm")?.contains("Content-Type: application/wasm"));
        for target in
            ["/none", "/../outside", "/%2e%2e/outside", &format!("/{}/outside", top.path().display())]
        {
            assert!(get(target)?.starts_with("HTTP/1.1 404"), "{target}");
        }
        Ok(())
    }
}
