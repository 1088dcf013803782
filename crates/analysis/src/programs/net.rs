//! `curl` and `wget`: the files that they send and save.

use super::Invocation;
use super::row::Role;
use crate::Word;

/// A value that is sent as it is, unless it names a file: `@FILE`, `name@FILE`, `name=@FILE;type=…`, `name=<FILE`.
pub(super) fn data(it: &mut Invocation, word: &Word) {
    let start = word.start();
    let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "_-.[]".contains(c));
    let mark = start
        .find(['@', '<'])
        .filter(|mark| is_name(start[..*mark].strip_suffix('=').unwrap_or(&start[..*mark])));
    match (mark, word.text()) {
        (Some(mark), Some(text)) => {
            let files = text[mark + 1..].split(';').next().unwrap_or_default();
            files
                .split(',')
                .chain([&text[mark + 1..]])
                .for_each(|file| it.apply(Role::Read, &file.trim_matches('"').into(), None));
        }
        (Some(_), None) => it.apply(Role::Read, &Word::ANY, None),
        (None, None) if is_name(start.strip_suffix('=').unwrap_or(start)) => {
            it.apply(Role::Read, &Word::ANY, None)
        }
        (None, _) => {}
    }
    // curl finds names in more places than these, such as `;headers=@FILE`.
    for (mark, _) in start.match_indices(['@', '<']) {
        let name = start[mark + 1..].split(';').next().unwrap_or_default();
        it.apply(Role::GuessRead, &name.trim_matches('"').into(), None);
    }
}

pub(super) fn curl(it: &mut Invocation) -> Word {
    // curl expands braces and brackets in these names itself.
    let is_pattern = |word: &Word| word.start().contains(['{', '[', '#']);
    if it.parsed.values_of("-T").chain(it.parsed.values_of("-o")).any(is_pattern)
        || it.parsed.values_of("-w").any(|format| format.text().is_none_or(|text| text.contains("%output")))
    {
        it.apply(Role::Edit, &Word::ANY, None);
    }
    if it.parsed.has("-T")
        && it.parsed.operands.iter().any(|url| url.start().to_lowercase().starts_with("file:"))
    {
        it.apply(Role::Write, &Word::ANY, None);
    }
    for jar in it.parsed.values_of("-b").filter(|jar| !jar.start().contains('=')).cloned().collect::<Vec<_>>()
    {
        it.apply(Role::Read, &jar, None);
    }
    if it.parsed.has("-O|--remote-name-all") {
        save_under_remote_names(it, it.parsed.has("-J"));
    }
    Word::ANY
}

pub(super) fn wget(it: &mut Invocation) -> Word {
    if !it.parsed.has("-O|--spider") {
        if let Some(folder) = it.parsed.values_of("-P").last().cloned() {
            it.apply(Role::Folder, &folder, None);
        }
        save_under_remote_names(it, it.parsed.has("-r|-m|-p|-x|--content-disposition|--trust-server-names"));
    }
    Word::ANY
}

fn save_under_remote_names(it: &mut Invocation, server_chooses: bool) {
    for url in it.parsed.operands.iter().chain(it.parsed.values_of("--url")).cloned().collect::<Vec<_>>() {
        let path = url
            .text()
            .filter(|text| !server_chooses && !text.contains(['{', '[', '%']))
            .and_then(|text| text.split(['?', '#']).next());
        let name = path
            .and_then(|path| path.rsplit('/').next())
            .map(|name| if name.is_empty() { "index.html" } else { name });
        it.apply(Role::Write, &name.map_or(Word::ANY, Word::from), None);
    }
}

/// The method of a request by `curl`, `wget` or `gh api`, if the text shows all that it sends.
pub(super) fn method(it: &Invocation) -> Option<String> {
    const BODY: &str = "--data|--data-ascii|--data-binary|--data-urlencode|--data-raw|--json|--form|--form-string|--post-data|--post-file|--body-data|--body-file|--field|--raw-field|--input";
    let parsed = &it.parsed;
    let sends_file = parsed.values.iter().any(|value| {
        value.role == Role::Data && value.word.as_ref().is_some_and(|word| word.start().starts_with('@'))
    });
    let is_overridden = it.words.iter().any(|word| word.start().to_lowercase().contains("method-override"));
    let has_unknown_body = parsed
        .abbreviations
        .iter()
        .any(|(start, _)| BODY.contains(start.as_str()) || start.starts_with("--expand"));
    let is_http = |url: &Word| {
        url.start().split_once("://").is_none_or(|(scheme, _)| matches!(scheme, "http" | "https"))
    };
    let mut named = parsed
        .values_of("--request")
        .chain(parsed.values_of("--method"))
        .map(|word| word.text().map(str::to_uppercase));
    let implied = match parsed {
        _ if parsed.has(BODY) => "POST",
        _ if parsed.has("--upload-file") => "PUT",
        _ if parsed.has("--head|--spider") => "HEAD",
        _ => "GET",
    };
    let method =
        named.next().unwrap_or_else(|| Some(implied.to_owned())).filter(|_| named.next().is_none())?;
    // A GET is harmless because it sends nothing, so it is one only if that is sure.
    let is_bare = matches!(implied, "GET" | "HEAD")
        && !sends_file
        && !is_overridden
        && !has_unknown_body
        && it.words.iter().all(|word| word.text().is_some())
        && parsed.operands.iter().all(is_http);
    (is_bare || !matches!(method.as_str(), "GET" | "HEAD")).then_some(method)
}
