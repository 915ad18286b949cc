//! Checks that a binary asks nothing of a player's machine that it may not have.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use deltaplan_testkit::stdout_of;
use deltaplan_testkit::web::Threads;
use flate2::Compression;
use flate2::write::GzEncoder;
use wasmparser::{Parser, Payload, TypeRef};

use crate::tools::tool;

/// That of Debian 11, Ubuntu 20.04 and Steam's "sniper" runtime.
pub const OLDEST_GLIBC: [u32; 2] = [2, 31];

const ENTRY_SYMBOL: &str = "gdext_rust_init";
const MINGW_OBJDUMP: &str = "x86_64-w64-mingw32-objdump";
const GLIBC_LIBRARIES: [&str; 5] =
    ["ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0"];
/// Parts of Windows 10, as is every `api-ms-win-*`.
const WINDOWS_LIBRARIES: [&str; 13] = [
    "advapi32.dll",
    "bcrypt.dll",
    "bcryptprimitives.dll",
    "combase.dll",
    "crypt32.dll",
    "iphlpapi.dll",
    "kernel32.dll",
    "msvcrt.dll",
    "ntdll.dll",
    "psapi.dll",
    "shell32.dll",
    "userenv.dll",
    "ws2_32.dll",
];
/// Every player downloads it.
const MAX_WEB_GZIP_BYTES: usize = 1_500_000;
/// What emscripten's loader calls in a side module.
const LOADER_EXPORTS: [&str; 3] = ["__wasm_apply_data_relocs", "__wasm_call_ctors", "_emscripten_tls_init"];
/// gdext marks these statics as used, which exports them. Its code reaches its own, whatever another extension exports.
const GDEXT_EXPORTS: [&str; 2] = ["___GODOT_DOCS_REGISTRY", "___GODOT_SHARD_REGISTRY"];

pub fn linux_library(path: &Path) -> Result<()> {
    inspect("objdump", &["-p", "-T"], path, |dump| needs_only_old_glibc(dump).and(has_entry(dump)))
}

pub fn static_program(path: &Path) -> Result<()> {
    inspect("objdump", &["-p"], path, |dump| imports_only(dump, "NEEDED", |_| false))
}

pub fn windows_library(path: &Path) -> Result<()> {
    inspect(MINGW_OBJDUMP, &["-p"], path, |dump| needs_only_windows(dump).and(has_entry(dump)))
}

pub fn windows_program(path: &Path) -> Result<()> {
    inspect(MINGW_OBJDUMP, &["-p"], path, needs_only_windows)
}

/// Returns its size after gzip.
pub fn web_library(path: &Path, threads: Threads) -> Result<usize> {
    let module = std::fs::read(path)?;
    let verdict = fits_the_template(&module, threads).and_then(|()| small_download(&module));
    verdict.with_context(|| format!("{} is not fit to ship", path.display()))
}

fn fits_the_template(module: &[u8], threads: Threads) -> Result<()> {
    let mut exports = String::new();
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    check_import(import.name, import.ty, threads)?;
                }
            }
            Payload::ExportSection(section) => {
                for export in section {
                    let name = export?.name;
                    let is_needed = name == ENTRY_SYMBOL || LOADER_EXPORTS.contains(&name);
                    ensure!(
                        is_needed || GDEXT_EXPORTS.iter().any(|it| name.ends_with(it)),
                        "it exports {name}"
                    );
                    exports += &format!("{name} ");
                }
            }
            _ => {}
        }
    }
    has_entry(&exports)
}

fn check_import(name: &str, kind: TypeRef, threads: Threads) -> Result<()> {
    if let TypeRef::Memory(memory) = kind {
        ensure!(memory.shared == (threads == Threads::On), "its memory is that of the other kind of export");
    }
    let unwinds =
        matches!(kind, TypeRef::Tag(_)) || name.starts_with("invoke_") || name.starts_with("_Unwind_");
    ensure!(!unwinds, "it needs {name}, and Godot's templates can't unwind");
    // The loader would take the symbol from whichever extension came first.
    ensure!(!name.starts_with("_R") && !name.starts_with("_ZN"), "it imports Rust's symbol {name}");
    Ok(())
}

fn small_download(module: &[u8]) -> Result<usize> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
    gzip.write_all(module)?;
    let size = gzip.finish()?.len();
    ensure!(
        size <= MAX_WEB_GZIP_BYTES,
        "it has {size} bytes after gzip, and the limit is {MAX_WEB_GZIP_BYTES}"
    );
    Ok(size)
}

fn inspect(objdump: &str, flags: &[&str], path: &Path, judge: impl Fn(&str) -> Result<()>) -> Result<()> {
    let dump = stdout_of(tool(objdump).args(flags).arg(path).env("LC_ALL", "C"))?;
    judge(&dump).with_context(|| format!("{} is not fit to ship", path.display()))
}

fn has_entry(dump: &str) -> Result<()> {
    ensure!(dump.split_whitespace().any(|word| word == ENTRY_SYMBOL), "it does not export {ENTRY_SYMBOL}");
    Ok(())
}

fn needs_only_old_glibc(dump: &str) -> Result<()> {
    for version in dump.split_whitespace().filter_map(|word| word.strip_prefix("GLIBC_")) {
        let numbers: Result<Vec<u32>, _> = version.split('.').map(str::parse).collect();
        ensure!(numbers.is_ok_and(|numbers| numbers[..] <= OLDEST_GLIBC[..]), "it needs GLIBC_{version}");
    }
    // Linked against an old glibc, a newer function becomes a symbol that no library is named for.
    for line in dump.lines().filter(|line| line.contains("*UND*") && !line.contains("GLIBC_")) {
        let words: Vec<_> = line.split_whitespace().collect();
        ensure!(words.contains(&"w"), "no library provides {}", words[words.len() - 1]);
    }
    imports_only(dump, "NEEDED", |name| GLIBC_LIBRARIES.contains(&name))
}

fn needs_only_windows(dump: &str) -> Result<()> {
    imports_only(dump, "DLL Name:", |name| {
        WINDOWS_LIBRARIES.contains(&name) || name.starts_with("api-ms-win-")
    })
}

fn imports_only(dump: &str, label: &str, is_allowed: impl Fn(&str) -> bool) -> Result<()> {
    for name in dump.lines().filter_map(|line| line.trim().strip_prefix(label)).map(str::trim) {
        ensure!(is_allowed(&name.to_lowercase()), "it needs {name}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaint(outcome: Result<()>) -> String {
        outcome.unwrap_err().to_string()
    }

    #[test]
    fn a_newer_glibc_or_another_library_is_refused() {
        let fine = "  NEEDED  libc.so.6\n  0x09691a75 0x00 02 GLIBC_2.2.5\n  0x0d696914 0x00 03 GLIBC_2.4\n\
            0000  w   D  *UND*\t0000  Base  statx\n0000  DF *UND*\t0000 (GLIBC_2.2.5) read\n";
        needs_only_old_glibc(fine).unwrap();
        for (line, expected) in [
            ("0x069691b4 0x00 04 GLIBC_2.34", "it needs GLIBC_2.34"),
            ("0x00fd0e42 0x00 05 GLIBC_ABI_DT_RELR", "it needs GLIBC_ABI_DT_RELR"),
            ("  NEEDED  libssl.so.3", "it needs libssl.so.3"),
            ("0000  D  *UND*\t0000  Base  close_range", "no library provides close_range"),
        ] {
            assert_eq!(complaint(needs_only_old_glibc(&format!("{fine}{line}"))), expected);
        }
    }

    #[test]
    fn a_dll_of_the_compiler_is_refused() {
        needs_only_windows("\tDLL Name: KERNEL32.dll\n\tDLL Name: api-ms-win-core-synch-l1-2-0.dll").unwrap();
        assert_eq!(
            complaint(needs_only_windows("\tDLL Name: libgcc_s_seh-1.dll")),
            "it needs libgcc_s_seh-1.dll"
        );
    }

    /// A module that imports a memory with these `limits` and one function, and exports that function.
    fn module(limits: u8, import: &str, exports: &[&str]) -> Vec<u8> {
        let sized = |bytes: &[u8]| [&[bytes.len() as u8], bytes].concat();
        let env = |name: &str| [sized(b"env"), sized(name.as_bytes())].concat();
        let imports = [vec![2], env("memory"), vec![2, limits, 1, 1], env(import), vec![0, 0]].concat();
        let mut names = vec![exports.len() as u8];
        names.extend(exports.iter().flat_map(|name| [sized(name.as_bytes()), vec![0, 0]].concat()));
        [b"\0asm\x01\0\0\0\x02".to_vec(), sized(&imports), vec![7], sized(&names)].concat()
    }

    #[test]
    fn a_web_library_must_fit_its_template_and_keep_its_symbols_to_itself() {
        let (plain, shared, fine) = (1, 3, [ENTRY_SYMBOL, "__wasm_call_ctors"]);
        fits_the_template(&module(plain, "malloc", &fine), Threads::Off).unwrap();
        fits_the_template(&module(shared, "malloc", &fine), Threads::On).unwrap();
        for (module, expected) in [
            (module(shared, "malloc", &fine), "the other kind of export"),
            (module(plain, "invoke_vi", &fine), "can't unwind"),
            (module(plain, "_ZN4core3fmt", &fine), "it imports Rust's symbol"),
            (module(plain, "malloc", &[ENTRY_SYMBOL, "rust_panic"]), "it exports rust_panic"),
            (module(plain, "malloc", &fine[1..]), "it does not export"),
        ] {
            assert!(complaint(fits_the_template(&module, Threads::Off)).contains(expected), "{expected}");
        }
    }

    #[test]
    fn the_limit_of_a_web_library_is_on_its_compressed_size() {
        assert!(small_download(&vec![0; 2 * MAX_WEB_GZIP_BYTES]).is_ok());
        let mut state = 1u64;
        let noise = std::iter::repeat_with(|| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
            (state >> 56) as u8
        });
        assert!(small_download(&noise.take(MAX_WEB_GZIP_BYTES).collect::<Vec<_>>()).is_err());
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn an_ordinary_program_is_neither_static_nor_the_library() -> Result<()> {
        let program = std::env::current_exe()?;
        assert!(format!("{:#}", static_program(&program).unwrap_err()).contains("it needs lib"));
        assert!(format!("{:#}", linux_library(&program).unwrap_err()).contains("not fit to ship"));
        Ok(())
    }
}
