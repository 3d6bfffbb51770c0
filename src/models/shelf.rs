//! The models that this machine knows of: the catalogue's, the user's, and those beside the program.

use hotdiff_model::{Catalogue, Installed, ModelError, Store};

const CATALOGUE: &str = include_str!("../../models/catalogue.toml");

pub struct Shelf {
    pub catalogue: Catalogue,
    /// In the order in which they are searched.
    stores: Vec<Store>,
}

impl Shelf {
    pub fn open() -> Result<Self, ModelError> {
        let stores = Store::for_user()
            .into_iter()
            .chain(Store::beside_program())
            .collect();
        Ok(Self {
            catalogue: Catalogue::parse(CATALOGUE)?,
            stores,
        })
    }

    /// The catalogue's, and then those that were imported.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self
            .catalogue
            .entries()
            .iter()
            .map(|it| it.name.clone())
            .collect();
        for name in self.stores.iter().flat_map(Store::names) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    /// The one of this name in any of its spellings, if it is installed.
    pub fn get(&self, name: &str) -> Result<Option<Installed>, ModelError> {
        let name = self.spelling(name);
        self.stores
            .iter()
            .find_map(|store| store.get(&name).transpose())
            .transpose()
    }

    /// The first that is installed.
    pub fn first(&self) -> Result<Option<Installed>, ModelError> {
        self.names()
            .iter()
            .find_map(|name| self.get(name).transpose())
            .transpose()
    }

    pub fn knows(&self, name: &str) -> bool {
        self.names().contains(&self.spelling(name))
    }

    /// The one of this name, or the first.
    pub fn require(&self, name: Option<&str>) -> Result<Installed, ModelError> {
        if let Some(name) = name.filter(|name| !self.knows(name)) {
            let known = self.names().join(", ");
            return Err(ModelError::UnknownName {
                name: name.to_owned(),
                known,
            });
        }
        match name.map_or_else(|| self.first(), |name| self.get(name))? {
            Some(model) => Ok(model),
            None => Err(ModelError::NotInstalled(
                self.catalogue.find(name)?.name.clone(),
            )),
        }
    }

    fn spelling(&self, name: &str) -> String {
        self.catalogue
            .find(Some(name))
            .map_or_else(|_| name.to_lowercase(), |it| it.name.clone())
    }
}
