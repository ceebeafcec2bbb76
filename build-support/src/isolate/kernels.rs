//! Kernels' variants. Every symbol of one is its own, but for the state that it shares with other kernels of its ISA.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hasher};

use kernwright_probes::object::Edits;
use kernwright_probes::{Error, Result};

use super::groups::{self, Partition, State};
use super::listed::{self, Listed, Member};
use super::{Entry, Isolation, Outcome, Role, startup};
use crate::generate::LinkedEntry;
use crate::model::Dropped;

type States<'a> = BTreeMap<State<'a>, Vec<usize>>;

fn entries<'a>(unit: &Listed<'a>) -> &'a [Entry] {
    match &unit.unit.role {
        Role::Kernels(entries) => entries,
        _ => &[],
    }
}

pub(super) fn isolate(isolation: &Isolation, all: &[Listed], outcome: &mut Outcome) -> Result<()> {
    let units: Vec<&Listed> = all.iter().filter(|unit| !entries(unit).is_empty()).collect();
    let states = groups::states(&units, isolation.contents.target.format());
    choose_together(&units, &states, outcome)?;

    // It tells apart two copies of one version of a crate, such as a fork.
    let mut hasher = DefaultHasher::new();
    units.iter().flat_map(|unit| &unit.members).for_each(|member| hasher.write(member.bytes));
    let digest = format!("{:08x}", hasher.finish() as u32);
    for set in sharing_copies(&units, &states)?.sets() {
        let shared_suffix = isolation.suffix(&units[set[0]].unit.isa, &format!("{digest}_shared{}", set[0]));
        let shared = shared_names(&units, &set, &states)?;
        let members: Vec<&Member> = set.iter().flat_map(|position| &units[*position].members).collect();
        let has_choice = set.iter().flat_map(|position| entries(units[*position])).any(|it| has_choice(isolation, it));
        let startup = if has_choice { startup::add(&members, &shared_suffix, &mut outcome.contents)? } else { None };
        for position in set {
            let unit = units[position];
            listed::reject_duplicates(&unit.members.iter().collect::<Vec<&Member>>(), &|_| true)?;
            let mut edits = unit.all_private(&isolation.suffix(&unit.unit.isa, &format!("{digest}_{position}")));
            edits.renames.extend(shared.iter().map(|name| ((*name).to_owned(), format!("{name}{shared_suffix}"))));
            for entry in entries(unit) {
                let symbol = name_entry(isolation, unit, entry, &mut edits)?;
                let key = (entry.kernel.clone(), unit.unit.isa.name.clone());
                outcome.contents.linked.entries.insert(key, LinkedEntry { symbol, startup });
            }
            let deferred_by = startup.map(|_| shared_suffix.as_str());
            outcome.objects[unit.position] = unit.rewrite(edits, deferred_by, isolation.contents.target.format())?;
        }
    }
    Ok(())
}

fn has_choice(isolation: &Isolation, entry: &Entry) -> bool {
    isolation.contents.kernels.iter().any(|planned| planned.kernel.name == entry.kernel && planned.variants.len() > 1)
}

/// The name that Rust links the entry by, which leaves out the underscore that the target puts first.
fn name_entry(isolation: &Isolation, unit: &Listed, entry: &Entry, edits: &mut Edits) -> Result<String> {
    let (lead, symbol) = (listed::symbol_lead(&isolation.contents.target), &entry.symbol);
    let mut spellings = vec![format!("{lead}{symbol}")];
    // Assembly, which no prototype checks, may spell its entry either way on any system.
    if unit.members.iter().any(|member| member.job.kind.is_assembly()) {
        spellings.extend([symbol.clone(), format!("_{symbol}")]);
    }
    let Some(old) = spellings.into_iter().find(|name| unit.offered().into_iter().any(|defined| defined.name == *name))
    else {
        let sources: Vec<&str> = unit.members.iter().map(|member| member.job.source.as_str()).collect();
        let defined: Vec<&str> = unit.offered().into_iter().map(|symbol| symbol.name.as_str()).take(12).collect();
        let problem = format!("the {} variant of `{}` does not define `{symbol}`", unit.unit.isa.name, entry.kernel);
        return Err(Error::new(problem)
            .detail(format!("sources: {}\nthey define: {}", sources.join(", "), defined.join(", ")))
            .help("name the function after the kernel, and make it neither `static` nor `inline`; assembly needs `.globl`"));
    };
    let new = edits.renames.get_mut(&old).expect("each definition is renamed");
    if !new.starts_with(lead) {
        new.insert_str(0, lead);
    }
    Ok(new[lead.len()..].to_owned())
}

/// Leaves the kernels that share state with the same variants, so that they choose the same one.
fn choose_together(units: &[&Listed], states: &States, outcome: &mut Outcome) -> Result<()> {
    let kernels = &outcome.contents.kernels;
    let positions: HashMap<&str, usize> =
        kernels.iter().enumerate().map(|(position, planned)| (planned.kernel.name.as_str(), position)).collect();
    let mut partition = Partition::new(kernels.len());
    let mut causes: Vec<Option<State>> = vec![None; kernels.len()];
    for (state, reaching) in states {
        let sharing: Vec<&Entry> = reaching.iter().flat_map(|position| entries(units[*position])).collect();
        for entry in sharing.iter().filter(|entry| !is_apart(units, reaching, entry, sharing[0])) {
            let (one, other) = (positions[sharing[0].kernel.as_str()], positions[entry.kernel.as_str()]);
            if one != other {
                partition.join(one, other);
                causes[one].get_or_insert(*state);
                causes[other].get_or_insert(*state);
            }
        }
    }
    let groups: Vec<Vec<usize>> = partition.sets().into_iter().filter(|set| set.len() > 1).collect();
    // A packed value goes to the variant that made it, so its kernels lose a variant together too.
    for layout in &outcome.contents.manifest.packed {
        let users: Vec<usize> = (0..kernels.len()).filter(|it| kernels[*it].kernel.uses(&layout.name)).collect();
        users.windows(2).for_each(|pair| partition.join(pair[0], pair[1]));
    }
    for set in partition.sets() {
        if let Some(cause) = set.iter().find_map(|position| causes[*position]) {
            drop_unshared_variants(units, &set, cause, outcome)?;
        }
    }
    for group in groups {
        let names = group.iter().map(|position| outcome.contents.kernels[*position].kernel.name.clone());
        let names: Vec<String> = names.collect();
        outcome.contents.linked.groups.push(names);
    }
    Ok(())
}

/// Whether two entries are members of one family that are compiled apart, each with state of its own by design.
fn is_apart(units: &[&Listed], reaching: &[usize], one: &Entry, other: &Entry) -> bool {
    let has = |unit: usize, entry: &Entry| entries(units[unit]).iter().any(|own| own.kernel == entry.kernel);
    one.place == other.place && !reaching.iter().any(|unit| has(*unit, one) && has(*unit, other))
}

/// `set` holds the positions of kernels in the contents.
fn drop_unshared_variants(units: &[&Listed], set: &[usize], cause: State, outcome: &mut Outcome) -> Result<()> {
    let contents = &mut outcome.contents;
    let isas_of = |position: &usize| -> (String, Vec<String>) {
        let planned = &contents.kernels[*position];
        (planned.kernel.name.clone(), planned.variants.iter().map(|variant| variant.isa.name.clone()).collect())
    };
    let members: Vec<(String, Vec<String>)> = set.iter().map(isas_of).collect();
    for (position, (name, isas)) in set.iter().zip(&members) {
        for isa in isas {
            let of_isa = units.iter().filter(|unit| unit.unit.isa.name == *isa);
            let entry = of_isa.flat_map(|unit| entries(unit)).find(|entry| entry.kernel == *name);
            let Some((other, _)) = members.iter().find(|(_, theirs)| !theirs.contains(isa)) else {
                match entry.filter(|entry| entry.is_partial) {
                    Some(entry) => return Err(splits_state(entry, cause)),
                    None => continue,
                }
            };
            let reason = format!("`{other}`, with which it shares {}, lacks it", cause.describe());
            let problem = format!("the {isa} variant of `{name}` is dropped: {reason}");
            let remedy = "name the same instruction sets in both, or make the data `const`";
            if let Some(entry) = entry.filter(|entry| entry.is_required) {
                return Err(entry.place.error(problem).help(remedy));
            }
            outcome.warnings.push(format!("{problem}; {remedy}"));
            contents.dropped.push(Dropped { owner: name.clone(), isa: isa.clone(), reason: reason.clone() });
            contents.kernels[*position].variants.retain(|variant| variant.isa.name != *isa);
            contents.kernels[*position].absent.push((isa.clone(), reason));
        }
    }
    Ok(())
}

fn splits_state(entry: &Entry, state: State) -> Error {
    let problem =
        format!("a call that a variant's `requires` passes on would see another copy of {}", state.describe());
    entry.place.error(problem).help("handle every call in that variant, or make the data `const`")
}

/// Joins the units of one ISA that must have a single copy of some state.
fn sharing_copies(units: &[&Listed], states: &States) -> Result<Partition> {
    let mut partition = Partition::new(units.len());
    for (state, reaching) in states {
        for (index, &later) in reaching.iter().enumerate() {
            let has_same_isa = |earlier: &&usize| units[**earlier].unit.isa.name == units[later].unit.isa.name;
            let Some(&earlier) = reaching[..index].iter().find(has_same_isa) else { continue };
            let (first, second) = (&entries(units[earlier])[0], &entries(units[later])[0]);
            match state {
                _ if first.place == second.place => {}
                State::Source(source) if !compiles_alike(units[earlier], units[later], source) => {
                    let problem = format!("it and `{}` would each have a copy of {}", first.kernel, state.describe());
                    let help = "give that source the same options in both, or make its variables `const`";
                    return Err(second.place.error(problem).help(help));
                }
                _ => partition.join(earlier, later),
            }
        }
    }
    Ok(partition)
}

fn compiles_alike(one: &Listed, other: &Listed, source: &str) -> bool {
    let tools = |unit: &Listed| -> Vec<Vec<String>> {
        let compiles = unit.members.iter().filter(|member| member.job.source == source);
        compiles.map(|member| member.job.tool.args.clone()).collect()
    };
    tools(one) == tools(other)
}

/// The names that the units of `set` have in common: their shared variables, and all that their shared sources name.
/// The linker then takes one unit's copy of such a source.
fn shared_names<'a>(units: &[&'a Listed], set: &[usize], states: &States<'a>) -> Result<HashSet<&'a str>> {
    let mut names: HashSet<&str> = HashSet::new();
    let mut members: Vec<&Member> = Vec::new();
    for member in set.iter().flat_map(|position| &units[*position].members) {
        if !members.iter().any(|known| known.job.source == member.job.source && known.job.tool == member.job.tool) {
            members.push(member);
        }
    }
    let defined: HashSet<&str> =
        members.iter().flat_map(|it| it.offered()).map(|symbol| symbol.name.as_str()).collect();
    let mut unread: Vec<&Member> = Vec::new();
    for (state, _) in states.iter().filter(|(_, reaching)| reaching.iter().filter(|it| set.contains(it)).count() > 1) {
        match state {
            State::Variable(name) => names.extend(defined.get(name)),
            State::Source(source) => unread.extend(members.iter().filter(|member| member.job.source == *source)),
        }
    }
    for member in unread {
        names.extend(member.offered().map(|symbol| symbol.name.as_str()));
        names.extend(member.wanted().filter(|name| defined.contains(name)));
    }
    listed::reject_duplicates(&members, &|name| names.contains(name))?;
    Ok(names)
}
