//! Indices during derivation: nameless ones that nothing can capture, and their names at the end.

use super::Derivation;
use crate::{
    language::tree::{Expr, Subscript},
    stack::deep,
};

/// Numbers from here on are nameless indices; each holds an ordinal and a size.
const NAMELESS: usize = 1 << 32;
/// Those below this belong to the sums inside a factor, by their depth, so that equal factors are spelt alike.
const FRESH: usize = 1 << 48;

pub fn is_fresh(index: usize) -> bool {
    index >= FRESH
}

/// Each index, and what takes its place. A later entry hides an earlier one.
pub type Renaming = Vec<(usize, Subscript)>;

/// Applies a renaming. The index of each sum is replaced by what `bind` gives for it and the renaming so far.
fn rebind(expr: &mut Expr, renaming: &mut Renaming, bind: &mut dyn FnMut(usize, &Renaming) -> usize) {
    let outer = renaming.len();
    for subscript in expr.subscripts_mut() {
        if let Some((_, new)) = renaming.iter().rfind(|(old, _)| Subscript::Index(*old) == *subscript) {
            *subscript = *new;
        }
    }
    for index in expr.bound_indices_mut() {
        let new = bind(*index, renaming);
        renaming.push((std::mem::replace(index, new), Subscript::Index(new)));
    }
    expr.children_mut().into_iter().for_each(|child| deep(|| rebind(child, renaming, bind)));
    renaming.truncate(outer);
}

impl Derivation<'_> {
    pub(super) fn size_of(&self, index: usize) -> usize {
        index.checked_sub(NAMELESS).map_or_else(|| self.model.indices[index].size, |own| own % self.model.sizes.len())
    }

    fn nameless(&self, ordinal: usize, like: usize) -> usize {
        NAMELESS + ordinal * self.model.sizes.len() + self.size_of(like)
    }

    /// An index over the same size as another, which is in use nowhere.
    pub(super) fn fresh(&mut self, like: usize) -> usize {
        self.fresh_indices += 1;
        self.nameless(FRESH / self.model.sizes.len() + self.fresh_indices, like)
    }

    /// Renames the free indices, and spells the bound ones in the one way.
    pub(super) fn renamed(&self, expr: &Expr, renaming: &Renaming) -> Expr {
        let mut expr = expr.clone();
        let bind = &mut |index, scope: &Renaming| self.nameless(scope.len() - renaming.len(), index);
        rebind(&mut expr, &mut renaming.clone(), bind);
        expr
    }

    /// Gives each nameless index the first name of its size that is neither in scope nor `reserved`.
    pub(super) fn named(&mut self, mut expr: Expr, reserved: &[usize]) -> Expr {
        let (declared, nameless): (Vec<_>, Vec<_>) = expr.free_indices().into_iter().partition(|&own| own < NAMELESS);
        let mut scope: Renaming = declared.iter().chain(reserved).map(|&own| (own, Subscript::Index(own))).collect();
        let mut bind = |index: usize, scope: &Renaming| {
            let size = self.size_of(index);
            let is_free = |name: &usize| scope.iter().all(|(_, used)| *used != Subscript::Index(*name));
            let mut names = (0..self.model.indices.len()).filter(|&name| self.model.indices[name].size == size);
            names.find(is_free).unwrap_or_else(|| self.model.new_index(size))
        };
        for index in nameless {
            let name = bind(index, &scope);
            scope.push((index, Subscript::Index(name)));
        }
        rebind(&mut expr, &mut scope, &mut bind);
        expr
    }
}
