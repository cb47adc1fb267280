//! Quick refusals of YAML that is small on disk and huge or slow once read.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

const MAX_NESTING: usize = 128;
/// What aliases may expand to, in bytes of text plus [`NODE_COST`] for each value.
const MAX_EXPANDED: usize = 8 << 20;
const NODE_COST: usize = 32;

pub fn check(text: &str) -> Result<(), &'static str> {
    if nests_too_deep(text) {
        return Err("brackets are nested more than 128 deep");
    }
    if expands_too_far(text) {
        return Err("aliases expand to more than 8 MiB");
    }
    Ok(())
}

fn nests_too_deep(text: &str) -> bool {
    let mut depth = 0_usize;
    for byte in text.bytes() {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_NESTING {
            return true;
        }
    }
    false
}

fn expands_too_far(text: &str) -> bool {
    let may_have_aliases = text.contains('&') && text.contains('*');
    if !may_have_aliases {
        return false;
    }

    let size = Cell::new(0);
    // Errors are ignored here, since the real parse reports them with their line.
    let _ = SizeCounter { size: &size }.deserialize(serde_yaml::Deserializer::from_str(text));
    size.get() > MAX_EXPANDED
}

/// Adds up a document's expanded size without keeping it, and stops at the limit.
#[derive(Clone, Copy)]
struct SizeCounter<'a> {
    size: &'a Cell<usize>,
}

impl SizeCounter<'_> {
    fn count<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.size.set(self.size.get() + bytes);
        if self.size.get() > MAX_EXPANDED { Err(E::custom("too large")) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for SizeCounter<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.count(NODE_COST)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! ignore_scalars {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E: de::Error>(self $(, _: $scalar)?) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> Visitor<'de> for SizeCounter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    ignore_scalars!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_i128(i128),
        visit_u128(u128),
        visit_f64(f64)
    );

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.count(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }

    fn visit_enum<A: de::EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        let ((), content) = tagged.variant_seed(self)?;
        de::VariantAccess::newtype_variant_seed(content, self)
    }
}
