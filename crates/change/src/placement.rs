//! Finds where a definition that only one side has would stand on the other.
//!
//! A revert puts a deleted definition back at that place. A comparison of lines gives a first guess,
//! but it pairs any braces that look alike, so the guess may lie inside the wrong definition. The
//! revert would then not even parse.

use rustc_hash::FxHashMap;

use crate::edits::Unit;
use crate::matching::Matching;
use crate::{Definition, DefinitionKind, DefinitionRef, FileDiff, Part, Source, Span};

/// What is known of one file once its definitions have been paired.
pub(crate) struct Placement<'a> {
    /// The file's position in the diff.
    file: usize,
    pub diff: &'a FileDiff,
    /// The whole file's differences.
    parts: &'a [Part],
    old: Nesting,
    new: Nesting,
}

/// How the definitions of one side lie in each other. Each list has an entry for each definition.
struct Nesting {
    /// The position of the innermost definition around it.
    parents: Vec<Option<usize>>,
    /// Its position on the other side, if it is in the same file there.
    partners: Vec<Option<usize>>,
    /// Whether it, or any definition inside it, has such a partner.
    holds_partner: Vec<bool>,
}

impl Nesting {
    /// `pairs` say what each definition of this side is on the other.
    fn new(file: usize, source: &Source, pairs: &FxHashMap<DefinitionRef, DefinitionRef>) -> Self {
        let definitions = &source.definitions;
        let mut open: Vec<usize> = Vec::new();
        let mut parents = Vec::new();
        for (position, definition) in definitions.iter().enumerate() {
            let has_ended =
                |outer: &mut usize| definitions[*outer].lines.end() < definition.lines.end();
            while open.pop_if(has_ended).is_some() {}
            parents.push(open.last().copied());
            open.push(position);
        }

        let partner = |definition| {
            let other = pairs.get(&DefinitionRef { file, definition })?;
            (other.file == file).then_some(other.definition)
        };
        let partners: Vec<_> = (0..definitions.len()).map(partner).collect();

        // A parent comes before its members, so going backwards reaches it after all of them.
        let mut holds_partner: Vec<_> = partners.iter().map(Option::is_some).collect();
        for (position, parent) in parents.iter().enumerate().rev() {
            if let Some(parent) = *parent {
                holds_partner[parent] |= holds_partner[position];
            }
        }
        Self {
            parents,
            partners,
            holds_partner,
        }
    }
}

impl<'a> Placement<'a> {
    pub fn new(file: usize, diff: &'a FileDiff, parts: &'a [Part], matching: &Matching) -> Self {
        Self {
            file,
            diff,
            parts,
            old: Nesting::new(file, &diff.old, &matching.successors),
            new: Nesting::new(file, &diff.new, &matching.predecessors),
        }
    }

    /// Returns the place on the before side of some lines of a new definition.
    pub fn of_added(&self, span: Span) -> Span {
        let above = counterpart(span, self.parts, |part| (part.new, part.old));
        self.below(past_function(above, &self.diff.old))
    }

    /// Returns the place on the after side of some lines of the deleted definition at this position.
    /// `units` hold the comparisons of the definitions that both sides have.
    pub fn of_deleted(&self, definition: usize, span: Span, units: &[Unit]) -> Span {
        let guess = |span| counterpart(span, self.parts, |part| (part.old, part.new));
        let FileDiff { old, new, .. } = self.diff;
        let is_wholly_gone = |definition: &usize| !self.old.holds_partner[*definition];

        // It comes back in one piece with the deleted definitions around it. Its home is what the
        // definition around all of those has become.
        let mut outermost = definition;
        while let Some(outer) = self.old.parents[outermost].filter(is_wholly_gone) {
            outermost = outer;
        }
        let outer = self.old.parents[outermost];
        let home = outer.and_then(|outer| self.old.partners[outer]);

        // A block that goes around definitions which are still there must follow their lines.
        if !is_wholly_gone(&outermost) || (outer.is_some() && home.is_none()) {
            return self.below(past_function(guess(span), new));
        }

        let first_line = *old.definitions[outermost].lines.start();
        let mut above = guess(self.below(first_line - 1));
        if let Some(home) = home.filter(|home| !is_inside(above, new, *home)) {
            above = kept_line_above(first_line, home, units)
                .unwrap_or(*new.definitions[home].lines.start());
        }

        // If the place is inside any other definition than its home, it moves to the end of that.
        let mut around = new.line(above).and_then(|line| line.owner);
        while let Some(inner) = around.filter(|inner| Some(*inner) != home) {
            above = above.max(*new.definitions[inner].lines.end());
            around = self.new.parents[inner];
        }
        self.below(above)
    }

    /// Tells whether a new block is only a further opening of one that the before side has, with
    /// members that were there too. Moves are not reverted, so its braces must stay.
    pub fn is_split_off(&self, definition: usize) -> bool {
        self.new.holds_partner[definition] && has_twin(&self.diff.new, definition, &self.diff.old)
    }

    /// Tells the reverse of [`Self::is_split_off`], of a deleted block.
    pub fn is_merged(&self, definition: usize) -> bool {
        self.old.holds_partner[definition] && has_twin(&self.diff.old, definition, &self.diff.new)
    }

    /// Makes the span with no lines that stands below the line with this number.
    fn below(&self, above: u32) -> Span {
        Span {
            file: self.file,
            above,
            length: 0,
        }
    }
}

/// Returns the number of the line on the other side below which a span of this side would stand.
///
/// `parts` are the whole file's differences, and `sides` returns a part's span on this side and
/// then its span on the other.
fn counterpart(span: Span, parts: &[Part], sides: impl Fn(&Part) -> (Span, Span)) -> u32 {
    let earlier_parts = parts.partition_point(|part| sides(part).0.above <= span.above);
    match parts[..earlier_parts].last().map(sides) {
        None => span.above,
        Some((this, other)) if span.above < this.above + this.length => other.above,
        Some((this, other)) => span.above - (this.above + this.length) + other.above + other.length,
    }
}

/// Returns the last line of the function that has this line, or else the line itself.
fn past_function(number: u32, source: &Source) -> u32 {
    source
        .line(number)
        .and_then(|line| line.owner)
        .map(|owner| &source.definitions[owner])
        .filter(|definition| definition.kind == DefinitionKind::Function)
        .map_or(number, |function| number.max(*function.lines.end()))
}

/// Tells whether lines that are put below a line would be inside the definition at this position.
/// Below its last line they are only if indentation decides, since that line is otherwise a brace.
fn is_inside(above: u32, source: &Source, definition: usize) -> bool {
    let lines = &source.definitions[definition].lines;
    lines.contains(&above) && (above < *lines.end() || source.indentation_matters())
}

/// Takes the last unchanged line of a definition that was above a line of the before side, and
/// returns its number on the after side. `definition` is a position on the after side.
fn kept_line_above(old_line: u32, definition: usize, units: &[Unit]) -> Option<u32> {
    let is_its = |unit: &&Unit| unit.new.is_some_and(|new| new.definition == definition);
    let kept = &units.iter().find(is_its)?.kept_lines;
    let earlier = kept.partition_point(|((_, before), _)| *before < old_line);
    kept[..earlier].last().map(|(_, (_, after))| *after)
}

/// Tells whether a block of one side has one on the other side that begins with the same line.
fn has_twin(source: &Source, definition: usize, other: &Source) -> bool {
    let opening = |source: &Source, definition| {
        let mut lines = source.own_lines(Some(definition));
        let first = lines.find(|line| line.has_code());
        first.map(|line| line.code.trim().to_owned())
    };
    let block = &source.definitions[definition];
    let is_twin = |(position, twin): (usize, &Definition)| {
        twin.name == block.name && opening(other, position) == opening(source, definition)
    };
    block.kind == DefinitionKind::Container && other.definitions.iter().enumerate().any(is_twin)
}
