//! The event in which a chunk describes its classes.
//!
//! It holds a table of strings, and then a tree of elements like that of an XML document. Each
//! element is a name, a list of attributes and a number of children, which follow it. Names, keys
//! and values are all positions in the table. Only `class` elements and their `field`s are used.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::wire::{Text, Wire};

/// Real classes have a few dozen fields at most.
const MOST_FIELDS: usize = 256;
/// A name must be shorter than this many bytes, since every class or field gets its own copy.
const NAME_LIMIT: usize = 1024;

/// The type of an event or of a field. Primitive types are classes too.
pub(super) struct Class {
    pub id: u64,
    pub name: String,
    pub shape: Shape,
}

/// How the values of a class are written.
pub(super) enum Shape {
    /// As this many bytes.
    Bytes(u64),
    Integer,
    Text,
    /// As these fields in order, with nothing between them.
    Fields(Vec<Field>),
}

pub(super) struct Field {
    pub name: String,
    /// The id of its class, or of its elements' class.
    pub class: u64,
    /// Whether it holds the key of a constant in place of a value.
    pub is_constant: bool,
    /// Whether it holds a count, and then that many elements.
    pub is_array: bool,
}

struct Element<'a> {
    name: &'a str,
    attributes: FxHashMap<&'a str, &'a str>,
    children: u64,
}

/// Reads the fields of a metadata event, and returns its classes by their ids.
pub(super) fn classes(mut wire: Wire<'_>) -> Option<FxHashMap<u64, Class>> {
    let (_start, _duration, _id) = (wire.integer()?, wire.integer()?, wire.integer()?);
    let strings = read_strings(&mut wire)?;

    // Elements come parents first, so a field belongs to the last class. That spares building the
    // tree: it is enough to count the elements to come, starting with the root.
    let mut classes = Vec::new();
    let mut elements_left = 1_u64;
    while elements_left > 0 {
        let element = Element::read(&mut wire, &strings)?;
        elements_left = (elements_left - 1).checked_add(element.children)?;

        if element.name == "class" {
            classes.push(element.to_class()?);
        } else if element.name == "field"
            && let Some(class) = classes.last_mut()
            && let Shape::Fields(fields) = &mut class.shape
        {
            if fields.len() >= MOST_FIELDS {
                return None;
            }
            fields.push(element.to_field()?);
        }
    }
    Some(classes.into_iter().map(|class| (class.id, class)).collect())
}

fn read_strings<'a>(wire: &mut Wire<'a>) -> Option<Vec<Cow<'a, str>>> {
    let mut strings = Vec::new();
    for _ in 0..wire.integer()? {
        // Constants cannot be read until the classes are known.
        let Text::Given(text) = wire.text()? else {
            return None;
        };
        strings.push(text);
    }
    Some(strings)
}

impl<'a> Element<'a> {
    /// Reads an element up to its children.
    fn read(wire: &mut Wire<'_>, strings: &'a [Cow<'_, str>]) -> Option<Self> {
        let string = |wire: &mut Wire<'_>| -> Option<&'a str> {
            let position = usize::try_from(wire.integer()?).ok()?;
            strings.get(position).map(AsRef::as_ref)
        };

        let name = string(wire)?;
        let mut attributes = FxHashMap::default();
        for _ in 0..wire.integer()? {
            let (key, value) = (string(wire)?, string(wire)?);
            attributes.insert(key, value);
        }
        Some(Self {
            name,
            attributes,
            children: wire.integer()?,
        })
    }

    /// Makes the class that the element declares, without its fields.
    fn to_class(&self) -> Option<Class> {
        let name = self.declared_name()?;
        Some(Class {
            id: self.attribute("id")?.parse().ok()?,
            shape: shape_of(&name),
            name,
        })
    }

    fn to_field(&self) -> Option<Field> {
        Some(Field {
            name: self.declared_name()?,
            class: self.attribute("class")?.parse().ok()?,
            is_constant: self.attribute("constantPool") == Some("true"),
            is_array: self.attribute("dimension") == Some("1"),
        })
    }

    fn declared_name(&self) -> Option<String> {
        let name = self.attribute("name")?;
        (name.len() < NAME_LIMIT).then(|| name.to_owned())
    }

    fn attribute(&self, key: &str) -> Option<&'a str> {
        self.attributes.get(key).copied()
    }
}

/// The file does not say how primitive types are written, so they are known by their names.
fn shape_of(class: &str) -> Shape {
    match class {
        "boolean" | "byte" => Shape::Bytes(1),
        "float" => Shape::Bytes(4),
        "double" => Shape::Bytes(8),
        "char" | "short" | "int" | "long" => Shape::Integer,
        "java.lang.String" => Shape::Text,
        _ => Shape::Fields(Vec::new()),
    }
}
