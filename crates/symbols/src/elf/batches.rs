//! Divides addresses into batches that can be looked up apart, each in as little DWARF as it needs.

use std::collections::BTreeMap;
use std::ops::Range;

use addr2line::gimli::{self, DebugInfoOffset, Dwarf, Reader};

/// Preparing a whole file costs about as much as this many lookups.
const FEWEST_ADDRESSES: usize = 2048;
/// A batch keeps all that it has parsed, so a large file is gone through in several.
const MOST_BYTES: usize = 24 << 20;

pub(super) struct Batch {
    /// The bytes of `.debug_info` that are enough for it, if not all.
    pub unit: Option<Range<usize>>,
    /// Each with its position among all.
    pub addresses: Vec<(usize, u64)>,
}

/// `addresses` are sorted. `is_function` tells whether the symbol table has one at an address.
pub(super) fn divide<R: Reader<Offset = usize>>(
    dwarf: &Dwarf<R>,
    addresses: &[(usize, u64)],
    is_function: impl Fn(u64) -> bool,
) -> Vec<Batch> {
    by_unit(dwarf, addresses, is_function).unwrap_or_else(|| {
        let bytes = gimli::Section::reader(&dwarf.debug_info).len();
        let parts = rayon::current_num_threads().max(bytes / MOST_BYTES);
        let share = addresses.len().div_ceil(parts).max(FEWEST_ADDRESSES);
        addresses
            .chunks(share)
            .map(|it| Batch {
                unit: None,
                addresses: it.to_vec(),
            })
            .collect()
    })
}

/// A profile touches a few of the C library's thousands of units. `None` unless the file's index
/// has every function, and each unit that is needed stands alone.
fn by_unit<R: Reader<Offset = usize>>(
    dwarf: &Dwarf<R>,
    addresses: &[(usize, u64)],
    is_function: impl Fn(u64) -> bool,
) -> Option<Vec<Batch>> {
    let (mut units, mut headers) = (vec![None; addresses.len()], dwarf.debug_aranges.headers());
    while let Some(header) = headers.next().ok()? {
        let mut entries = header.entries();
        while let Some(entry) = entries.next().ok()? {
            // The linker moves code that it has dropped to zero.
            let gimli::Range { begin, end } = entry.range();
            let [first, last] =
                [begin, end].map(|edge| addresses.partition_point(|it| it.1 < edge));
            units[first..if begin == 0 { first } else { last.max(first) }]
                .fill(Some(header.debug_info_offset()));
        }
    }
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (address, unit) in addresses.iter().zip(units) {
        groups.entry(unit).or_default().push(*address);
    }
    let batch = |(unit, addresses): (Option<DebugInfoOffset>, Vec<(usize, u64)>)| {
        let bytes = match unit {
            Some(offset) => standing_alone(dwarf, offset)?,
            None => addresses
                .iter()
                .all(|it| !is_function(it.1))
                .then_some(0..0)?,
        };
        Some(Batch {
            unit: Some(bytes),
            addresses,
        })
    };
    groups.into_iter().map(batch).collect()
}

/// The bytes of a unit, unless it can refer to another, or is only the skeleton of a split one.
fn standing_alone<R: Reader<Offset = usize>>(
    dwarf: &Dwarf<R>,
    offset: DebugInfoOffset,
) -> Option<Range<usize>> {
    let header = dwarf.debug_info.header_from_offset(offset).ok()?;
    let abbreviations = dwarf.abbreviations(&header).ok()?;
    let leads_out = |it: &gimli::AttributeSpecification| {
        matches!(it.form(), gimli::DW_FORM_ref_addr | gimli::DW_FORM_indirect)
            || matches!(it.name(), gimli::DW_AT_dwo_name | gimli::DW_AT_GNU_dwo_name)
    };
    // Compilers number their abbreviations from one.
    abbreviations.get(1)?;
    let mut attributes = (1..)
        .map_while(|code| abbreviations.get(code))
        .flat_map(|it| it.attributes());
    (!attributes.any(leads_out)).then(|| offset.0..offset.0 + header.length_including_self())
}
