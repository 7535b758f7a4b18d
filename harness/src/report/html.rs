//! `report.html`: one file, in which a script draws the results from data that it only ever shows as text.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::{Map, Value, json};

use super::{compare, digest, log_files, verdict};
use crate::results::{Outcome, Results};

const LOG_END: u64 = 24 << 10;
const ALL_LOGS: usize = 6 << 20;

fn end_of(file: &Path) -> io::Result<String> {
    let (mut file, mut bytes) = (File::open(file)?, Vec::new());
    let skipped = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_END)))?;
    file.take(LOG_END).read_to_end(&mut bytes)?;
    Ok(format!("{}{}", if skipped > 0 { "[only its end]\n" } else { "" }, String::from_utf8_lossy(&bytes)))
}

/// By cell and file name. The text is there for cells with a failure, as far as there is room.
fn logs(results: &Results, folder: &Path) -> Value {
    let (mut all, mut size) = (Map::new(), 0);
    for cell in
        compare::red_cells(results).into_iter().chain(results.cells.iter().filter(|cell| !cell.outcome.is_red()))
    {
        let mut files = Map::new();
        for file in log_files(cell, folder) {
            let text = (cell.outcome != Outcome::Passed && size < ALL_LOGS).then(|| end_of(&file).ok()).flatten();
            size += text.as_ref().map_or(0, String::len);
            files.insert(file.file_name().unwrap_or_default().display().to_string(), text.into());
        }
        all.insert(cell.title(), files.into());
    }
    all.into()
}

pub(super) fn render(results: &Results, folder: &Path) -> String {
    let data = json!({
        "results": results,
        "answer": verdict::answer(results),
        "headline": verdict::headline(results),
        "known": digest::known_failures(results),
        "trees": digest::trees(results),
        "notices": digest::notices(results),
        "caveats": digest::caveats(results),
        "logs": logs(results, folder),
    });
    let parts = [
        ("/* style */", include_str!("page/style.css").into()),
        ("/* script */", include_str!("page/script.js").into()),
        // Last, since the data may hold the other two marks. Without `<`, nothing in it can end its element.
        ("/* data */", data.to_string().replace('<', "\\u003c")),
    ];
    parts.iter().fold(include_str!("page/page.html").into(), |page: String, (mark, part): &(_, String)| {
        page.replacen(mark, part, 1)
    })
}
