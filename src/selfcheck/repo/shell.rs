//! The commands in a shell script, as far as its text shows them.

/// Each command's words, without quotes or comments.
pub fn commands(script: &str) -> Vec<Vec<String>> {
    let script = script.replace("\\\n", " ");
    let mut commands = Vec::new();
    let mut document_end: Option<String> = None;
    for line in script.lines() {
        match &document_end {
            Some(end) if line.trim() == end => document_end = None,
            Some(_) => {}
            None => {
                document_end = here_document_end(line);
                commands.extend(split_line(line));
            }
        }
    }
    commands
}

/// The marker that ends a here-document, if this line starts one. The lines in between are text,
/// not commands.
fn here_document_end(line: &str) -> Option<String> {
    let (before, rest) = line.split_once("<<")?;
    let is_quoted = before.matches(['"', '\'']).count() % 2 == 1;
    if is_quoted || before.contains('#') {
        return None;
    }
    let marker = rest.trim_start_matches('-').split_whitespace().next()?;
    let marker = marker.trim_matches(['"', '\'']);
    let is_word = marker.starts_with(|c: char| c.is_ascii_alphabetic());
    is_word.then(|| marker.to_owned())
}

fn split_line(line: &str) -> Vec<Vec<String>> {
    let mut pieces = Vec::new();
    let mut piece = String::new();
    let mut quote = None;
    for c in line.chars() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some(_), _) => piece.push(c),
            (None, '"' | '\'') => quote = Some(c),
            (None, '#') if piece.chars().last().is_none_or(char::is_whitespace) => break,
            (None, ';' | '|' | '&' | '(' | ')' | '`') => pieces.push(std::mem::take(&mut piece)),
            (None, _) => piece.push(c),
        }
    }
    pieces.push(piece);
    let words = |piece: &String| piece.split_whitespace().map(str::to_owned).collect();
    pieces.iter().map(words).collect()
}
