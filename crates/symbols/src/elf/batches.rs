//! Divides addresses into batches that can be looked up apart, each in as little DWARF as it needs.
//!
//! The section `.debug_info` is a row of *units*, one for each file that was compiled, and
//! `.debug_aranges` is an index from addresses to units. A profile touches only a few of the C
//! library's thousands of units. So where the index allows it, each unit that is needed gets a
//! batch. Otherwise the addresses are shared out evenly, and each batch prepares the whole file.

use std::collections::BTreeMap;
use std::ops::Range;

use addr2line::gimli::{self, DebugInfoOffset, Dwarf, Reader};

/// An even share has at least this many addresses, because preparing a whole file costs about as
/// much as this many lookups.
const FEWEST_ADDRESSES: usize = 2048;
/// A batch keeps all that it has parsed, so a file gets a share for every this many bytes of
/// `.debug_info`.
const MOST_BYTES: usize = 24 << 20;

/// An address to look up.
#[derive(Clone, Copy)]
pub(super) struct Query {
    /// Its position among all that were asked for, where its answer belongs.
    pub position: usize,
    /// The address as the file's symbols and DWARF count it.
    pub address: u64,
}

/// Addresses that one thread looks up together.
pub(super) struct Batch {
    /// The bytes of `.debug_info` that are enough for it, or `None` if it needs them all.
    pub unit: Option<Range<usize>>,
    pub queries: Vec<Query>,
}

/// Divides `queries`, which must be sorted by address. `is_function` tells whether the symbol table
/// has a function at an address.
pub(super) fn divide<R: Reader<Offset = usize>>(
    dwarf: &Dwarf<R>,
    queries: &[Query],
    is_function: impl Fn(u64) -> bool,
) -> Vec<Batch> {
    by_unit(dwarf, queries, is_function).unwrap_or_else(|| evenly(dwarf, queries))
}

/// Makes a batch for each unit that is needed. Returns `None` unless the index has every function
/// that is asked for, and each of those units stands alone.
fn by_unit<R: Reader<Offset = usize>>(
    dwarf: &Dwarf<R>,
    queries: &[Query],
    is_function: impl Fn(u64) -> bool,
) -> Option<Vec<Batch>> {
    let mut groups: BTreeMap<_, Vec<Query>> = BTreeMap::new();
    for (query, unit) in queries.iter().zip(indexed_units(dwarf, queries)?) {
        groups.entry(unit).or_default().push(*query);
    }

    let mut batches = Vec::new();
    for (unit, queries) in groups {
        let bytes = match unit {
            Some(offset) => standalone_bytes(dwarf, offset)?,
            // A function that the index lacks could be in any unit.
            None if queries.iter().any(|query| is_function(query.address)) => return None,
            None => 0..0,
        };
        batches.push(Batch {
            unit: Some(bytes),
            queries,
        });
    }
    Some(batches)
}

/// Makes batches of neighbouring addresses, each of which may need any part of the file.
fn evenly<R: Reader<Offset = usize>>(dwarf: &Dwarf<R>, queries: &[Query]) -> Vec<Batch> {
    let bytes = gimli::Section::reader(&dwarf.debug_info).len();
    let share_count = rayon::current_num_threads().max(bytes / MOST_BYTES);
    let share_size = queries.len().div_ceil(share_count).max(FEWEST_ADDRESSES);

    queries
        .chunks(share_size)
        .map(|share| Batch {
            unit: None,
            queries: share.to_vec(),
        })
        .collect()
}

/// Returns the unit that the index gives for each query, if any, or `None` if the index is damaged.
fn indexed_units<R: Reader<Offset = usize>>(
    dwarf: &Dwarf<R>,
    queries: &[Query],
) -> Option<Vec<Option<DebugInfoOffset>>> {
    let count_below = |edge: u64| queries.partition_point(|query| query.address < edge);

    let mut units = vec![None; queries.len()];
    let mut headers = dwarf.debug_aranges.headers();
    while let Some(header) = headers.next().ok()? {
        let mut entries = header.entries();
        while let Some(entry) = entries.next().ok()? {
            let gimli::Range { begin, end } = entry.range();
            // The linker moves code that it has dropped to zero.
            if begin == 0 {
                continue;
            }

            let first = count_below(begin);
            let past_last = count_below(end).max(first);
            units[first..past_last].fill(Some(header.debug_info_offset()));
        }
    }
    Some(units)
}

/// Returns the bytes of a unit, unless it can refer to another unit, or is only the skeleton of one
/// that was split off into a `.dwo` file.
///
/// A unit's abbreviations list the attributes that its entries can have, so the entries themselves
/// need not be read.
fn standalone_bytes<R: Reader<Offset = usize>>(
    dwarf: &Dwarf<R>,
    offset: DebugInfoOffset,
) -> Option<Range<usize>> {
    let header = dwarf.debug_info.header_from_offset(offset).ok()?;
    let abbreviations = dwarf.abbreviations(&header).ok()?;

    // Compilers number their abbreviations from one. Others could not be listed by counting.
    abbreviations.get(1)?;
    let mut attributes = (1..)
        .map_while(|code| abbreviations.get(code))
        .flat_map(|abbreviation| abbreviation.attributes());

    let stands_alone = !attributes.any(can_lead_out_of_unit);
    stands_alone.then(|| offset.0..offset.0 + header.length_including_self())
}

/// Returns whether an attribute can point outside its unit. One of indirect form can, because each
/// entry chooses the form for itself.
fn can_lead_out_of_unit(attribute: &gimli::AttributeSpecification) -> bool {
    let (form, name) = (attribute.form(), attribute.name());
    matches!(form, gimli::DW_FORM_ref_addr | gimli::DW_FORM_indirect)
        || matches!(name, gimli::DW_AT_dwo_name | gimli::DW_AT_GNU_dwo_name)
}
