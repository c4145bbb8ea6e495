macrodyn_macros::model! { use gd; }
macrodyn_macros::model! { struct NotASize(eta = 0.5); use gd; }
macrodyn_macros::model! { struct UnknownSize(L = 3); use gd; }
macrodyn_macros::model! { struct Empty(K = 0); use gd; }
macrodyn_macros::model! { struct UnknownModel; use gdd; }
macrodyn_macros::model! { struct NoEquations; use committee; }

fn main() {}
