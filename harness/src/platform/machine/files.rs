//! Every lasting file, folder and link, and the package that it came with.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use crate::platform::facts::{Probe, Time, number, unreadable};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Kind {
    #[default]
    File,
    Folder,
    Link,
    /// A socket, a pipe or a device.
    Special,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Entry {
    pub(crate) kind: Kind,
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    pub(crate) mode: u32,
    pub(crate) size: u64,
    pub(crate) modified: Time,
    /// Of a link.
    pub(crate) target: String,
    pub(crate) is_dangling: bool,
    pub(crate) is_packaged: bool,
    /// It is in a folder that has been moved out of /var/cache, with a link left there.
    pub(crate) is_moved_cache: bool,
    /// As getcap prints them.
    pub(crate) capabilities: String,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Files {
    /// By a path that leads through no link.
    pub(crate) entries: BTreeMap<String, Entry>,
    /// Each package's paths.
    pub(crate) shipped: HashMap<String, Vec<String>>,
}

impl Files {
    pub(crate) fn parse(listing: &str, shipped: &str, capabilities: &str) -> Probe<Self> {
        static GETCAP: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?m)^(/.*?) (?:= )?((?:cap_|=).*)$").expect("a valid pattern"));
        let (mut fields, mut entries) = (listing.split_terminator('\0'), Vec::new());
        while let Some(record) = fields.next() {
            entries.push(parse_entry(record, fields.next().unwrap_or_default())?);
        }
        let mut files = Self { entries: entries.into_iter().collect(), shipped: HashMap::new() };
        // A package may name a path through a link, as /lib is one.
        let (mut package, mut folders) = ("", HashMap::new());
        for line in shipped.lines() {
            let Some((folder, name)) = line.rsplit_once('/') else {
                package = line;
                continue;
            };
            let path = [folders.entry(folder).or_insert_with(|| files.resolve(folder)), "/", name].concat();
            if let Some(entry) = files.entries.get_mut(&path) {
                entry.is_packaged = true;
                files.shipped.entry(package.into()).or_default().push(path);
            }
        }
        for (_, [path, granted]) in GETCAP.captures_iter(capabilities).map(|found| found.extract()) {
            files.entries.get_mut(path).into_iter().for_each(|entry| entry.capabilities = granted.into());
        }
        files.note_moved_caches();
        if files.shipped.is_empty() { Err("the probe saw no file of any package".into()) } else { Ok(files) }
    }

    /// A link to a folder of the system, such as /var/lib, makes no cache of all that is in it.
    fn note_moved_caches(&mut self) {
        let top = self.below("/var/cache").filter(|(path, _)| path.matches('/').count() == 3);
        let links = top.chain(self.entries.get_key_value("/var/cache")).filter(|(_, entry)| entry.kind == Kind::Link);
        let is_own = |folder: &String| {
            !folder.starts_with("/var/lib/") && self.entries.get(folder).is_some_and(|it| !it.is_packaged)
        };
        for folder in links.map(|(path, _)| self.resolve(path)).filter(is_own).collect::<Vec<_>>() {
            self.entries
                .range_mut(format!("{folder}/")..format!("{folder}0"))
                .for_each(|(_, it)| it.is_moved_cache = true);
        }
    }

    /// The same place by a path that leads through no link. The root is the empty path.
    pub(crate) fn resolve(&self, path: &str) -> String {
        const MOST_LINKS: usize = 40;
        let (mut resolved, mut rest, mut links) = (String::new(), Vec::from_iter(path.rsplit('/')), 0);
        while let Some(name) = rest.pop() {
            match name {
                "" | "." => {}
                ".." => resolved.truncate(resolved.rfind('/').unwrap_or_default()),
                _ => {
                    let next = format!("{resolved}/{name}");
                    match self.entries.get(&next).filter(|entry| entry.kind == Kind::Link && links < MOST_LINKS) {
                        None => resolved = next,
                        Some(link) => {
                            links += 1;
                            rest.extend(link.target.rsplit('/'));
                            resolved.truncate(if link.target.starts_with('/') { 0 } else { resolved.len() });
                        }
                    }
                }
            }
        }
        resolved
    }

    /// What stands at this path now, also if one of its folders has become a link.
    pub(crate) fn find(&self, path: &str) -> Option<&Entry> {
        self.entries.get(path).or_else(|| {
            let (folder, name) = path.rsplit_once('/')?;
            self.entries.get(&format!("{}/{name}", self.resolve(folder)))
        })
    }

    /// Whether every user may read it.
    pub(crate) fn is_public(&self, path: &str) -> bool {
        let mut folders = path.match_indices('/').skip(1).filter_map(|(end, _)| self.find(&path[..end]));
        self.find(path).is_some_and(|file| file.mode & 0o004 != 0) && folders.all(|folder| folder.mode & 0o001 != 0)
    }

    /// All that is below a folder, at any depth.
    pub(crate) fn below(&self, folder: &str) -> impl Iterator<Item = (&String, &Entry)> + use<'_> {
        // The digit 0 is the character that follows the slash.
        self.entries.range(format!("{folder}/")..format!("{folder}0"))
    }

    pub(crate) fn of_packages<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = &'a str> {
        names.iter().filter_map(|name| self.shipped.get(name)).flatten().map(String::as_str)
    }
}

fn parse_entry(record: &str, target: &str) -> Probe<(String, Entry)> {
    let mut fields = record.splitn(7, ' ');
    let mut next = || fields.next().ok_or_else(|| unreadable(record));
    let kinds = next()?;
    let entry = Entry {
        kind: match kinds.as_bytes().first() {
            Some(b'f') => Kind::File,
            Some(b'd') => Kind::Folder,
            Some(b'l') => Kind::Link,
            _ => Kind::Special,
        },
        uid: number(next()?)?,
        gid: number(next()?)?,
        mode: u32::from_str_radix(next()?, 8).map_err(|_| unreadable(record))?,
        size: number(next()?)?,
        modified: number(next()?)?,
        target: target.into(),
        is_dangling: kinds.ends_with(['N', 'L']),
        ..Entry::default()
    };
    Ok((next()?.into(), entry))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_owns_a_file_that_it_names_through_a_link_and_both_forms_of_getcap_are_read() {
        let listing = "ld 0 0 777 7 1.5 /lib|usr/lib|dd 0 0 755 1 1 /usr/lib||ff 0 0 4755 9 2 /usr/lib/a b||\
                       ff 1 2 600 0 3 /usr/lib/own||lN 0 0 777 1 1 /usr/lib/loop|../../lib/loop|";
        let capabilities = "/usr/lib/a b = cap_net_raw+ep\n/usr/lib/own cap_kill=p";
        let files = Files::parse(&listing.replace('|', "\0"), "p\n/.\n/lib/a b", capabilities).unwrap();
        let describe = |path| files.find(path).map(|it| (it.is_packaged, it.mode, &*it.capabilities, it.is_dangling));
        assert_eq!(describe("/lib/a b"), Some((true, 0o4755, "cap_net_raw+ep", false)));
        assert_eq!(describe("/usr/lib/own"), Some((false, 0o600, "cap_kill=p", false)));
        assert_eq!(describe("/lib/loop"), Some((false, 0o777, "", true)));
        assert_eq!((describe("/lib/loop/x"), files.below("/usr/lib").count()), (None, 3));
        assert!(Files::parse("", "", "").is_err());
    }

    #[test]
    fn a_cache_that_has_moved_is_still_one_and_a_link_to_lasting_state_makes_none() {
        let listing = "ld 0 0 777 1 1 /var/cache/a|/srv/a|dd 0 0 755 1 1 /srv/a||ff 0 0 644 1 1 /srv/a/x||\
                       ld 0 0 777 1 1 /var/cache/b|../lib/b|dd 0 0 755 1 1 /var/lib/b||ff 0 0 644 1 1 /var/lib/b/x||\
                       ld 0 0 777 1 1 /var/cache/c|/etc|dd 0 0 755 1 1 /etc||ff 0 0 644 1 1 /etc/x||";
        let files = Files::parse(&listing.replace('|', "\0"), "p\n/etc", "").unwrap();
        assert_eq!(
            ["/srv/a/x", "/var/lib/b/x", "/etc/x"].map(|it| files.entries[it].is_moved_cache),
            [true, false, false]
        );
    }
}
