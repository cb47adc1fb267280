//! What `types` means: kinds of files, and languages by name or by `#!` line.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use bstr::ByteSlice;

use super::content::Mode;
use super::path::RepoPath;

/// How much of a file tells its type.
const SNIFFED_BYTES: usize = 1024;

/// Each list holds words with spaces between them.
#[derive(Debug, PartialEq, Eq)]
struct Language {
    name: &'static str,
    extensions: &'static str,
    file_names: &'static str,
    /// Without a version: `python` is also `python3.12`.
    interpreters: &'static str,
}

const fn language(
    name: &'static str,
    extensions: &'static str,
    file_names: &'static str,
    interpreters: &'static str,
) -> Language {
    Language { name, extensions, file_names, interpreters }
}

const LANGUAGES: &[Language] = &[
    language("bash", "bash bats", ".bashrc .bash_profile", "bash bats"),
    language("c", "c h", "", ""),
    language("c#", "cs csx", "", ""),
    language("c++", "cc cpp cxx c++ h hh hpp hxx ipp tpp inl", "", ""),
    language("cmake", "cmake", "CMakeLists.txt", ""),
    language("css", "css", "", ""),
    language("cython", "pyx pxd pxi", "", ""),
    language("dockerfile", "dockerfile", "Dockerfile Containerfile", ""),
    language("go", "go", "", ""),
    language("graphql", "graphql gql", "", ""),
    language("html", "html htm", "", ""),
    language("ini", "ini", ".flake8 .coveragerc .pylintrc setup.cfg", ""),
    language("java", "java", "", ""),
    language("javascript", "js cjs mjs", "", "node nodejs"),
    language(
        "json",
        "json geojson jsonld ipynb webmanifest",
        ".babelrc .jshintrc composer.lock Pipfile.lock",
        "",
    ),
    language("jsx", "jsx", "", ""),
    language("jupyter", "ipynb", "", ""),
    language("kotlin", "kt kts", "", ""),
    language("less", "less", "", ""),
    language("lua", "lua", "", "lua"),
    language("makefile", "mk", "Makefile GNUmakefile makefile", ""),
    language("markdown", "md markdown", "", ""),
    language("nix", "nix", "", ""),
    language("perl", "pl pm", "", "perl"),
    language("php", "php", "", "php"),
    language("proto", "proto", "", ""),
    language("pyi", "pyi", "", ""),
    language("python", "py pyw wsgi", "", "python"),
    language("rst", "rst", "", ""),
    language("ruby", "rb rake gemspec", "Gemfile Rakefile", "ruby"),
    language("rust", "rs", "", ""),
    language("scss", "scss", "", ""),
    language(
        "shell",
        "sh bash bats zsh ksh",
        ".bashrc .bash_profile .zshrc .envrc",
        "sh bash bats dash ash ksh zsh",
    ),
    language("sql", "sql", "", ""),
    language("svelte", "svelte", "", ""),
    language("svg", "svg", "", ""),
    language("swift", "swift", "", ""),
    language("terraform", "tf tfvars", "", ""),
    language("toml", "toml", "Cargo.lock Pipfile poetry.lock pdm.lock uv.lock", ""),
    language("ts", "ts cts mts", "", ""),
    language("tsx", "tsx", "", ""),
    language("vue", "vue", "", ""),
    language("xml", "xml xsd xsl xslt xhtml svg", "", ""),
    language("yaml", "yaml yml eyaml", ".clang-format .clang-tidy .yamllint", ""),
    language("zsh", "zsh", ".zshrc", "zsh"),
];

/// Files of these formats may start with a kilobyte that looks like text.
const BINARY_EXTENSIONS: &str = "7z a ai avif bin bmp bz2 class dll dylib eot eps exe gif gz icns ico jar jpeg jpg mo \
    mp3 mp4 o ogg otf p12 pdf png ppm psd pyc so tar tgz tif tiff ttf wasm wav webm webp whl woff woff2 xz zip";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum FileType {
    Text,
    Binary,
    Executable,
    Language(&'static Language),
}

const KINDS: [(&str, FileType); 3] =
    [("text", FileType::Text), ("binary", FileType::Binary), ("executable", FileType::Executable)];

/// A plain file has a gate's types if it is of all the kinds, in one of the languages, and of no excluded type.
#[derive(Clone, Debug, Default)]
pub struct FileTypes {
    kinds: Vec<FileType>,
    languages: Vec<FileType>,
    excluded: Vec<FileType>,
}

/// What is known of a file.
#[derive(Clone, Copy)]
pub struct KnownFile<'a> {
    pub path: &'a RepoPath,
    pub mode: Mode,
    /// Its content or the start of that, if it has been read.
    pub content: Option<&'a [u8]>,
}

impl FileTypes {
    /// The error is the word that names no type.
    pub fn new<S: AsRef<str>>(words: &[S]) -> Result<Self, &str> {
        let mut types = Self::default();
        for word in words.iter().map(AsRef::as_ref) {
            let name = word.strip_prefix('!').unwrap_or(word);
            let (_, file_type) = all_types().find(|(known, _)| *known == name).ok_or(name)?;
            if word.starts_with('!') {
                types.excluded.push(file_type);
            } else if matches!(file_type, FileType::Language(_)) {
                types.languages.push(file_type);
            } else {
                types.kinds.push(file_type);
            }
        }
        Ok(types)
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        all_types().map(|(name, _)| name)
    }

    pub fn is_language(name: &str) -> bool {
        LANGUAGES.iter().any(|language| language.name == name)
    }

    /// `None` if only the content can tell.
    pub fn matches(&self, file: KnownFile) -> Option<bool> {
        if !matches!(file.mode, Mode::File | Mode::Executable) {
            return Some(false);
        }
        let mut has_language = self.languages.is_empty();
        for language in &self.languages {
            has_language = has_language || file.is(*language)?;
        }
        if !has_language {
            return Some(false);
        }
        for (types, wanted) in [(&self.kinds, true), (&self.excluded, false)] {
            for file_type in types {
                if file.is(*file_type)? != wanted {
                    return Some(false);
                }
            }
        }
        Some(true)
    }
}

fn all_types() -> impl Iterator<Item = (&'static str, FileType)> {
    KINDS.into_iter().chain(LANGUAGES.iter().map(|language| (language.name, FileType::Language(language))))
}

impl KnownFile<'_> {
    fn is(self, file_type: FileType) -> Option<bool> {
        match file_type {
            FileType::Executable => Some(self.mode == Mode::Executable),
            FileType::Text => self.is_text(),
            FileType::Binary => Some(!self.is_text()?),
            FileType::Language(language) => self.is_in(language),
        }
    }

    fn is_text(self) -> Option<bool> {
        if is_binary_format(self.path) {
            return Some(false);
        }
        let content = self.content?;
        let start = &content[..content.len().min(SNIFFED_BYTES)];
        let is_control = |byte: &u8| matches!(byte, 0..=6 | 14..=26 | 28..=31 | 127);
        // `fold` does not stop early as `any` does, and so takes many bytes at a time.
        let has_control = start.iter().fold(false, |found, byte| found | is_control(byte));
        // Source code may hold a control character. It holds no NUL, unless it is in UTF-16.
        Some(!has_control || (!start.contains(&0) && self.has_language_by_name()))
    }

    fn is_in(self, language: &Language) -> Option<bool> {
        if self.is_named_as(language) {
            return Some(true);
        }
        let may_be_script = self.mode == Mode::Executable || extension(self.path).is_empty();
        if language.interpreters.is_empty() || !may_be_script || self.has_language_by_name() {
            return Some(false);
        }
        Some(interpreter(self.content?).is_some_and(|program| has_word(language.interpreters, program)))
    }

    fn is_named_as(self, language: &Language) -> bool {
        has_word(language.extensions, extension(self.path))
            || language.file_names.split(' ').any(|name| name.as_bytes() == self.path.name())
    }

    fn has_language_by_name(self) -> bool {
        LANGUAGES.iter().any(|language| self.is_named_as(language))
    }
}

/// What follows the last dot of the file's name, if anything comes before that.
pub fn extension(path: &RepoPath) -> &[u8] {
    match path.name().rsplit_once_str(".") {
        Some((stem, extension)) if !stem.is_empty() => extension,
        _ => b"",
    }
}

fn is_binary_format(path: &RepoPath) -> bool {
    static EXTENSIONS: LazyLock<BTreeSet<&[u8]>> =
        LazyLock::new(|| BINARY_EXTENSIONS.as_bytes().fields().collect());
    EXTENSIONS.contains(extension(path).to_ascii_lowercase().as_slice())
}

fn has_word(words: &str, word: &[u8]) -> bool {
    !word.is_empty()
        && words.as_bytes().split(|byte| *byte == b' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// The program of a `#!` line, without its folder and its version.
fn interpreter(content: &[u8]) -> Option<&[u8]> {
    let start = &content[..content.len().min(SNIFFED_BYTES)];
    let line = start.strip_prefix(b"#!")?.lines().next()?;
    let is_argument_of_env = |word: &&[u8]| word.starts_with(b"-") || word.contains(&b'=');
    let mut programs =
        line.fields().filter(|word| !is_argument_of_env(word)).filter_map(|word| word.rsplit_str("/").next());
    let program = programs.find(|program| *program != b"env")?;
    Some(program.trim_end_with(|c| c.is_ascii_digit() || c == '.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_goes_by_name_then_by_content() {
        for (types, path, mode, content, expected) in [
            ("python", "a.PY", Mode::File, "", true),
            ("python", "bin/tool", Mode::File, "#!/usr/bin/env -S X=1 python3.12 -u\r\n", true),
            ("python", "a.sh", Mode::Executable, "#!/usr/bin/python\n", false),
            ("python", "a.txt", Mode::File, "#!/usr/bin/python\n", false),
            ("python", "a.py", Mode::Symlink, "b.py", false),
            ("python shell", "run", Mode::Executable, "#! /bin/sh\n", true),
            ("executable shell", "a.sh", Mode::File, "", false),
            ("shell !zsh", "a.zsh", Mode::File, "", false),
            ("text", "a.pdf", Mode::File, "%PDF", false),
            ("text", "a.dat", Mode::File, "a\x01", false),
            ("text", "a.rs", Mode::File, "a\x01", true),
            ("binary", "a.rs", Mode::File, "a\0", true),
        ] {
            let types = FileTypes::new(&types.split(' ').collect::<Vec<_>>()).unwrap();
            let path = RepoPath::new(path);
            let file = KnownFile { path: &path, mode, content: Some(content.as_bytes()) };
            assert_eq!(types.matches(file), Some(expected), "{path}");
            assert_ne!(types.matches(KnownFile { content: None, ..file }), Some(!expected), "{path}");
        }
    }
}
