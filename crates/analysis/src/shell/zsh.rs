//! Where zsh reads a line otherwise than bash.
//!
//! What would take zsh's own parser to follow is unknown.

use super::parse::Unreadable;
use crate::Word;
use crate::word::is_name_char;

pub(super) const OTHERWISE: Unreadable = "zsh would read this line otherwise than bash";

/// Its builtins and reserved words that run a command, set a variable or change what later text means.
const BUILTINS: &str = "- chdir disable float foreach functions getln integer private pushln r sched unfunction unhash \
    unsetopt vared zcompile zformat zle zparseopts zregexparse zstyle";
/// Its variables that steer it, beside those of bash.
const STEERING: &str = "path cdpath fpath manpath module_path argv options commands functions aliases galiases saliases \
    nameddirs dirstack histchars chpwd_functions zshexit_functions NULLCMD READNULLCMD ARGV0 STTY TMPPREFIX ZDOTDIR FPATH";

pub(super) fn steers(variable: &str) -> bool {
    STEERING.split_ascii_whitespace().any(|name| name == variable)
}

/// Whether zsh would do more for this command than bash, with words that bash takes for plain.
pub(super) fn is_more_than_a_command(name: &str, arguments: &[Word]) -> bool {
    let are_numbers = |words: &[Word]| words.iter().all(Word::is_numeric);
    match (name, arguments) {
        // It evaluates these as arithmetic.
        ("return" | "exit" | "shift" | "break" | "continue", _) => !are_numbers(arguments),
        ("printf", [format, rest @ ..]) => {
            let conversions = format.start().replace("%%", "");
            let kinds = conversions
                .split('%')
                .skip(1)
                .map(|spec| spec.chars().find(|c| c.is_alphabetic() || *c == '*'));
            let kinds: Vec<_> = kinds.map(|kind| !matches!(kind, Some('s' | 'b' | 'q' | 'c'))).collect();
            let is_in_step = !rest.iter().any(Word::splits) && !conversions.contains(['*', '$']);
            kinds.contains(&true)
                && rest
                    .iter()
                    .zip(kinds.iter().cycle())
                    .any(|(word, is_number)| (*is_number || !is_in_step) && !word.is_numeric())
        }
        ("print", _) => arguments.iter().any(|word| {
            word.may_hide_option()
                || word.start().starts_with('-') && word.start().contains(['v', 'f', 'P', 'z'])
        }),
        _ => BUILTINS.split_ascii_whitespace().any(|builtin| builtin == name),
    }
}

/// Whether the file of a redirection is none: `>! file` overwrites, and `<1-9>` is a glob.
pub(super) fn is_part_of_operator(target: &str) -> bool {
    target.starts_with('!') || target.contains('-') && target.chars().all(|c| c.is_ascii_digit() || c == '-')
}

/// Whether text that follows a lone `$` makes an expansion of it: `$=x`, `$~x`, `$^x`, `$+x`.
pub(super) fn starts_expansion(after_dollar: &str) -> bool {
    let rest = after_dollar.trim_start_matches(['=', '~', '^', '+']);
    rest.len() < after_dollar.len()
        && rest.starts_with(|c| is_name_char(c) || matches!(c, '#' | '@' | '*' | '{' | '('))
}

/// What text that follows `$name` makes of its value; `None` if it leaves it alone.
pub(super) fn changed_by(name: &str, after: &str) -> Option<Result<Word, Unreadable>> {
    if let Some(subscript) = after.strip_prefix('[') {
        // Any other subscript is arithmetic, which can run code.
        let is_plain = subscript
            .split_once(']')
            .is_some_and(|(inner, _)| inner.chars().all(|c| c.is_ascii_digit() || ",-@*".contains(c)));
        return Some(if is_plain { Ok(Word::MANY) } else { Err(OTHERWISE) });
    }
    let is_modified =
        after.strip_prefix(':').is_some_and(|rest| rest.starts_with(|c| "aAcefFghlPqQrstuwWx&".contains(c)));
    // `$#x` is a length, `$12` the twelfth argument, and `$xé` one name.
    let goes_on =
        after.starts_with(|c: char| c.is_alphanumeric() || c == '_') && !matches!(name, "?" | "$" | "!");
    (is_modified || goes_on).then_some(Ok(Word::ANY))
}
