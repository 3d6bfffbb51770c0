//! The event in which a chunk describes its classes, as a tree of elements with attributes.

use rustc_hash::FxHashMap;

use super::wire::{Text, Wire};

/// Real classes have a few dozen at most.
const MOST_FIELDS: usize = 256;

pub(super) struct Class {
    pub id: u64,
    pub name: String,
    pub shape: Shape,
}

pub(super) enum Shape {
    Bytes(u64),
    Integer,
    Text,
    Fields(Vec<Field>),
}

pub(super) struct Field {
    pub name: String,
    pub class: u64,
    /// Whether it holds a key into the chunk's constants.
    pub is_constant: bool,
    pub is_array: bool,
}

pub(super) fn classes(mut wire: Wire<'_>) -> Option<FxHashMap<u64, Class>> {
    let (_start, _duration, _id) = (wire.integer()?, wire.integer()?, wire.integer()?);
    let mut strings = Vec::new();
    for _ in 0..wire.integer()? {
        let Text::Given(text) = wire.text()? else {
            return None;
        };
        strings.push(text);
    }
    let string = |wire: &mut Wire<'_>| strings.get(usize::try_from(wire.integer()?).ok()?);
    let mut classes = Vec::new();
    // Elements come parents first, so a field belongs to the last class.
    let mut elements_left = 1_u64;
    while elements_left > 0 {
        let element = string(&mut wire)?;
        let mut attributes = FxHashMap::default();
        for _ in 0..wire.integer()? {
            attributes.insert(&**string(&mut wire)?, &**string(&mut wire)?);
        }
        elements_left = (elements_left - 1).checked_add(wire.integer()?)?;
        let attribute = |key| attributes.get(key).copied();
        let name = || {
            attribute("name")
                .filter(|name| name.len() < 1024)
                .map(str::to_owned)
        };
        match (&**element, classes.last_mut()) {
            ("class", _) => {
                let (id, name) = (attribute("id")?.parse().ok()?, name()?);
                classes.push(Class {
                    id,
                    shape: shape_of(&name),
                    name,
                });
            }
            (
                "field",
                Some(Class {
                    shape: Shape::Fields(fields),
                    ..
                }),
            ) => {
                fields.push(Field {
                    name: name().filter(|_| fields.len() < MOST_FIELDS)?,
                    class: attribute("class")?.parse().ok()?,
                    is_constant: attribute("constantPool") == Some("true"),
                    is_array: attribute("dimension") == Some("1"),
                });
            }
            _ => {}
        }
    }
    Some(classes.into_iter().map(|class| (class.id, class)).collect())
}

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
