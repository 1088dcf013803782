//! A policy with all that it includes.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use askgate_analysis::Actions;
use askgate_common::address::Address;
use askgate_common::json::{Outline, closest};
use ring::digest::{Context as Digest, SHA256};

use crate::decide::{Active, Facts, decide};
use crate::packs::Piece;
use crate::{Call, Document, Effect, Fallback, PACKS, Pack, Revision, Rule, RuleSpec, Source, packs};

/// Different files, however often each is included.
const MOST_FILES: usize = 100;
/// A file has a copy below each file whose `disable`, `overrides` or `server` reaches it, and copies can multiply.
const MOST_PARTS: usize = 2000;

/// A policy file, checked and ready to match.
#[derive(Debug)]
pub struct Policy {
    /// Its digest covers the included files too.
    pub revision: Revision,
    /// The top file's settings, with the wrappers of all the parts. Its rules are in the first part.
    pub document: Document<Rule>,
    /// The top file, then what it includes, each followed by what that includes.
    pub parts: Vec<Part>,
}

/// One file or pack in a policy.
#[derive(Debug)]
pub struct Part {
    pub content: Content,
    /// The index of the part that includes it.
    parent: Option<usize>,
    disable: Vec<String>,
    server: Option<Address>,
    /// A pack's are read only when a call needs them.
    rules: Vec<Rule>,
}

#[derive(Debug)]
pub enum Content {
    File(Source),
    Pack(&'static Pack),
}

/// Where a policy's `include` may lead.
#[derive(Clone, Copy)]
pub struct Bounds<'b> {
    /// What `~` stands for.
    pub home: &'b Path,
    /// For a project's policy, the real path of its repository.
    pub within: Option<&'b Path>,
}

/// What a policy has included so far.
#[derive(Default)]
struct Included {
    /// By their real paths.
    files: HashSet<PathBuf>,
    /// Each file or pack, with the nearest part above it that can change its rules.
    copies: HashSet<(PathBuf, usize)>,
}

impl Part {
    /// Whether it can change what the rules of the parts below it do.
    fn changes_included(&self) -> bool {
        !self.disable.is_empty()
            || self.server.is_some()
            || matches!(self.content, Content::Pack(_))
            || self.rules.iter().any(|rule| !rule.extras().overrides.is_empty())
    }
}

impl Content {
    /// What `explain` and the audit call it.
    pub fn name(&self) -> Cow<'_, str> {
        match self {
            Self::File(source) => source.name.as_str().into(),
            Self::Pack(pack) => format!("pack {}", pack.name).into(),
        }
    }

    pub fn source(&self) -> Source {
        match self {
            Self::File(source) => source.clone(),
            Self::Pack(pack) => pack.source(),
        }
    }

    fn is_pack(&self, name: &str) -> bool {
        matches!(self, Self::Pack(pack) if pack.name.eq_ignore_ascii_case(name))
    }
}

impl Policy {
    /// For a file that a person names.
    pub fn parse(source: &Source) -> Result<Self> {
        Self::load(source.clone(), Bounds { home: &std::env::home_dir().unwrap_or_default(), within: None })
    }

    pub fn load(source: Source, bounds: Bounds) -> Result<Self> {
        let mut document: Document<Rule> = Document::parse(&source)?;
        let revision =
            Revision { name: source.name.clone(), version: document.version.get(), digest: String::new() };
        let (rules, includes) = (std::mem::take(&mut document.rules), document.include.clone());
        let top = Part {
            content: Content::File(source),
            parent: None,
            disable: document.disable.clone(),
            server: document.server.clone(),
            rules,
        };
        let mut policy = Self { revision, document, parts: vec![top] };
        policy.include(&includes, 0, bounds, &mut Included::default())?;
        if bounds.within.is_some() {
            policy.check_names_server()?;
        }

        let mut digest = Digest::new(&SHA256);
        for (index, source) in policy.files().enumerate() {
            // No JSON text has a NUL in it.
            digest.update(&b"\0"[..index.min(1)]);
            digest.update(source.text.as_bytes());
        }
        policy.revision.digest = hex::encode(digest.finish());
        Ok(policy)
    }

    /// The top file and the included ones.
    pub fn files(&self) -> impl Iterator<Item = &Source> {
        self.parts
            .iter()
            .filter_map(|part| if let Content::File(source) = &part.content { Some(source) } else { None })
    }

    /// All the rules that are switched on, as written but for their launchers, each with the index of its part.
    pub fn specs(&self) -> Result<Vec<(usize, RuleSpec)>> {
        let mut specs = Vec::new();
        for (index, part) in self.parts.iter().enumerate().filter(|(index, _)| !self.is_off(*index)) {
            let mut rules = Document::<RuleSpec>::parse(&part.content.source())?.rules;
            rules.iter_mut().for_each(RuleSpec::spell_out_launchers);
            specs.extend(
                rules.into_iter().filter(|rule| !self.disables(index, &rule.id)).map(|rule| (index, rule)),
            );
        }
        Ok(specs)
    }

    /// Whether `name`, in the `disable` or `overrides` of the part at `from`, means this rule of the part at `index`.
    pub fn names(&self, from: usize, name: &str, index: usize, id: &str) -> bool {
        self.lineage(index).any(|part| part == from) && (name == id || self.is_in_pack(from, name, index))
    }

    /// Whether the way down from the part at `from` to the one at `index` leads through this pack.
    fn is_in_pack(&self, from: usize, name: &str, index: usize) -> bool {
        self.lineage(index)
            .take_while(|part| *part >= from)
            .any(|part| self.parts[part].content.is_pack(name))
    }

    /// What these rules say of a call by themselves, without the built-in ones.
    pub fn effect_on(&self, call: &Call) -> Effect {
        let mut actions = call.actions(&self.document.wrappers);
        let from_packs = self.read_packs(call, &actions);
        let rules = self.active(&from_packs, &[]);
        call.look_up(&mut actions, &rules);
        decide(
            &rules,
            || self.document.default.unwrap_or(Fallback::Ask).effect(false),
            &Facts::of(call, &actions, &rules),
        )
        .0
        .effect
    }

    /// Whether the top file has a rule with this id.
    pub fn has_rule(&self, id: &str) -> bool {
        self.parts[0].rules.iter().any(|rule| rule.id == id)
    }

    /// Whether any rule has its own `expires_after`. None in a pack does.
    pub(crate) fn has_lifetimes(&self) -> bool {
        self.parts.iter().flat_map(|part| &part.rules).any(|rule| rule.extras().expires_after.is_some())
    }

    /// None in a pack has.
    pub(crate) fn has_approvers(&self) -> bool {
        self.parts.iter().flat_map(|part| &part.rules).any(|rule| rule.extras().approvers.is_some())
    }

    /// The servers that a part names, and the files that include it.
    pub(crate) fn servers_of(&self, content: &Content) -> impl Iterator<Item = &Address> {
        let index = self.parts.iter().position(|part| std::ptr::eq(&part.content, content));
        index
            .into_iter()
            .flat_map(|index| self.lineage(index))
            .filter_map(|part| self.parts[part].server.as_ref())
    }

    /// For a system's or a project's policy. Else the user could connect to a server of their own, and be anyone there.
    pub(crate) fn check_names_server(&self) -> Result<()> {
        for part in &self.parts {
            if let Some(rule) = part.rules.iter().position(|rule| rule.extras().approvers.is_some())
                && self.servers_of(&part.content).next().is_none()
            {
                let Source { name, text } = part.content.source();
                let cure = r#"a system or project policy with "approvers" must say whose decisions count; add "server": "https://…""#;
                return Err(Outline::of(&name, &text)?
                    .fault(&format!("/rules/{rule}/approvers"), cure.into())
                    .into());
            }
        }
        Ok(())
    }

    /// The packs' rules that can concern a call, each with the index of its part.
    pub(crate) fn read_packs(&self, call: &Call, actions: &Actions) -> Vec<(usize, Rule)> {
        self.read(packs::pieces_of(call, actions))
    }

    pub(crate) fn read_pieces(&self, keys: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<(usize, Rule)> {
        self.read(packs::pieces_for(keys))
    }

    fn read(&self, mut pieces: Vec<&Piece>) -> Vec<(usize, Rule)> {
        pieces.sort_by_key(|piece| piece.place);
        let mut found = Vec::with_capacity(pieces.len());
        for (index, part) in self.parts.iter().enumerate().filter(|(index, _)| !self.is_off(*index)) {
            let Content::Pack(pack) = part.content else { continue };
            let rules = pieces.iter().filter(|piece| piece.is_of(pack)).map(|piece| piece.read());
            found.extend(rules.filter(|rule| !self.disables(index, &rule.id)).map(|rule| (index, rule)));
        }
        found
    }

    /// The files' rules that are switched on, and those from the packs, each with the allows that override it.
    /// The `added` ones count as the top file's.
    pub(crate) fn active<'p>(
        &'p self,
        from_packs: &'p [(usize, Rule)],
        added: &'p [Rule],
    ) -> Vec<Active<'p>> {
        let parts = self
            .parts
            .iter()
            .enumerate()
            .filter(|(index, part)| !part.rules.is_empty() && !self.is_off(*index));
        let own = parts
            .flat_map(|(index, part)| part.rules.iter().map(move |rule| (index, rule)))
            .filter(|(part, rule)| !self.disables(*part, &rule.id))
            .chain(added.iter().map(|rule| (0, rule)));
        let exceptions: Vec<(usize, &Rule)> =
            own.clone().filter(|(_, rule)| !rule.extras().overrides.is_empty()).collect();
        let activate = |(part, rule): (usize, &'p Rule)| {
            let names_it = |(from, allow): &&(usize, &Rule)| {
                rule.effect == Effect::Ask
                    && rule.extras().approvers.is_none()
                    && allow.extras().overrides.iter().any(|name| self.names(*from, name, part, &rule.id))
            };
            Active {
                rule,
                origin: Some((self, &self.parts[part].content)),
                exceptions: exceptions.iter().filter(names_it).map(|(_, allow)| *allow).collect(),
            }
        };
        let mut active = Vec::with_capacity(self.parts[0].rules.len() + from_packs.len());
        active.extend(own.chain(from_packs.iter().map(|(part, rule)| (*part, rule))).map(activate));
        active
    }

    /// The part at `index`, then the one that includes it, and so on.
    fn lineage(&self, index: usize) -> impl Iterator<Item = usize> + Clone {
        std::iter::successors(Some(index), |index| self.parts[*index].parent)
    }

    fn disables(&self, index: usize, id: &str) -> bool {
        self.lineage(index).skip(1).any(|above| self.parts[above].disable.iter().any(|name| name == id))
    }

    /// Whether the part is a pack that is disabled, or is included through one.
    fn is_off(&self, index: usize) -> bool {
        self.lineage(index)
            .skip(1)
            .any(|above| self.parts[above].disable.iter().any(|name| self.is_in_pack(above, name, index)))
    }

    fn include(
        &mut self,
        names: &[impl AsRef<str>],
        parent: usize,
        bounds: Bounds,
        included: &mut Included,
    ) -> Result<()> {
        // A second copy below the same such part would have the same rules as the first.
        let scope = self.lineage(parent).find(|part| self.parts[*part].changes_included()).unwrap_or(0);
        let is_in_pack = matches!(self.parts[parent].content, Content::Pack(_));
        for (place, name) in names.iter().map(AsRef::as_ref).enumerate() {
            let index = self.parts.len();
            if let Some(pack) = Pack::named(name) {
                if !is_in_pack && !included.copies.insert((pack.name.into(), scope)) {
                    continue;
                }
                self.parts.push(Part {
                    content: Content::Pack(pack),
                    parent: Some(parent),
                    disable: Vec::new(),
                    server: None,
                    rules: Vec::new(),
                });
                if !self.is_off(index) {
                    self.document.wrappers.extend(pack.wrappers.iter().map(|wrapper| (*wrapper).to_owned()));
                }
                self.include(pack.includes, index, bounds, included)?;
                continue;
            }
            let source = self.read_included(name, parent, scope, bounds, included).map_err(|why| {
                let Source { name, text } = self.parts[parent].content.source();
                Outline::of(&name, &text).map_or_else(
                    |why| why,
                    |outline| outline.fault(&format!("/include/{place}"), why.to_string()),
                )
            })?;
            let Some(source) = source else { continue };
            let Document::<Rule> { include, disable, server, wrappers, rules, .. } =
                Document::parse(&source)?;
            self.parts.push(Part {
                content: Content::File(source),
                parent: Some(parent),
                disable,
                server,
                rules,
            });
            self.document.wrappers.extend(wrappers);
            self.include(&include, index, bounds, included)?;
        }
        Ok(())
    }

    /// `None` if the file is included already below the part at `scope`.
    fn read_included(
        &self,
        name: &str,
        parent: usize,
        scope: usize,
        bounds: Bounds,
        included: &mut Included,
    ) -> Result<Option<Source>> {
        // Else it would be looked for in the call's folder, which is the project's to fill.
        if name.starts_with("~/") && !bounds.home.is_absolute() {
            return Err(anyhow!("cannot include {name:?}: HOME names no folder; mend it"));
        }
        let beside = || Path::new(&*self.parts[parent].content.name()).with_file_name("").join(name);
        let path: PathBuf =
            std::path::absolute(name.strip_prefix("~/").map_or_else(beside, |rest| bounds.home.join(rest)))?;
        let real = fs::canonicalize(&path).map_err(|why| {
            match closest(name, PACKS.iter().map(|pack| pack.name)) {
                Some(pack) if !name.contains(['/', '.']) => {
                    anyhow!("there is no pack {name:?}; did you mean {pack:?}?")
                }
                _ => anyhow!(
                    "cannot include {} ({why}); restore it, or name a pack from `askgate policy packs`",
                    path.display()
                ),
            }
        })?;
        let is_same = |above: usize| {
            fs::canonicalize(&*self.parts[above].content.name()).is_ok_and(|file| file == real)
        };
        if self.lineage(parent).any(is_same) {
            return Err(anyhow!(
                "{name:?} includes this file in turn, which makes a circle; remove one of the two"
            ));
        }
        if bounds.within.is_some_and(|root| !real.starts_with(root)) {
            return Err(anyhow!(
                "{name:?} is outside the repository; a project's policy may include only packs and its own files"
            ));
        }
        if !real.is_file() {
            return Err(anyhow!("cannot include {name:?}: it is no regular file; name each file by itself"));
        }
        // A file's own includes start at the folder that it is named in, which for a link is not the target's.
        let folder = fs::canonicalize(path.with_file_name(""))?;
        if !included.copies.insert((folder.join(path.file_name().unwrap_or_default()), scope)) {
            return Ok(None);
        }
        if included.files.insert(real) && included.files.len() >= MOST_FILES {
            return Err(anyhow!(
                "cannot include {name:?}: a policy is made of at most {MOST_FILES} files; merge some"
            ));
        }
        if self.parts.len() >= MOST_PARTS {
            return Err(anyhow!(
                "cannot include {name:?}: the policy has over {MOST_PARTS} copies of files and packs; include each shared file once, from the top file"
            ));
        }
        Source::read(&path).map(Some)
    }
}
