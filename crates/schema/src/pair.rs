//! A value for each of the two builds.

use std::borrow::Cow;
use std::ops::{AddAssign, Index, IndexMut};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// One of the two builds that are compared.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// The build without the changes, which is the baseline.
    Before,
    /// The build with the changes, which may be slower.
    After,
}

/// A value for each side. In JSON it is `[before, after]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pair<T> {
    /// The value of the build without the changes.
    pub before: T,
    /// The value of the build with the changes.
    pub after: T,
}

impl Side {
    /// Both sides, with the before side first.
    pub const BOTH: [Side; 2] = [Side::Before, Side::After];

    /// Returns `before` or `after`.
    pub fn name(self) -> &'static str {
        match self {
            Side::Before => "before",
            Side::After => "after",
        }
    }
}

impl<T> Pair<T> {
    /// Computes each side's value.
    pub fn from_fn(mut value: impl FnMut(Side) -> T) -> Self {
        Self {
            before: value(Side::Before),
            after: value(Side::After),
        }
    }

    /// Converts both values.
    pub fn map<'a, U>(&'a self, mut convert: impl FnMut(&'a T) -> U) -> Pair<U> {
        Pair::from_fn(|side| convert(&self[side]))
    }

    /// Iterates over both values, with the before side's first.
    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        [&self.before, &self.after].into_iter()
    }
}

impl Pair<f64> {
    /// Returns the value after, less the value before.
    pub fn growth(self) -> f64 {
        self.after - self.before
    }

    /// Returns the growth that is left if the machine ran `drift` times slower on the after side.
    pub fn excess(self, drift: f64) -> f64 {
        self.after - self.before * drift
    }
}

impl AddAssign for Pair<f64> {
    fn add_assign(&mut self, other: Self) {
        self.before += other.before;
        self.after += other.after;
    }
}

impl<T> Index<Side> for Pair<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Before => &self.before,
            Side::After => &self.after,
        }
    }
}

impl<T> IndexMut<Side> for Pair<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Before => &mut self.before,
            Side::After => &mut self.after,
        }
    }
}

impl<T: Serialize> Serialize for Pair<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.before, &self.after).serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Pair<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer).map(|(before, after)| Self { before, after })
    }
}

impl<T: JsonSchema> JsonSchema for Pair<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        <[T; 2]>::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        <[T; 2]>::json_schema(generator)
    }
}
