macrodyn::model! { use gd; }
macrodyn::model! { struct NotASize(eta = 0.5); use gd; }
macrodyn::model! { struct UnknownSize(L = 3); use gd; }
macrodyn::model! { struct Empty(K = 0); use gd; }
macrodyn::model! { struct UnknownModel; use gdd; }
macrodyn::model! { struct NoEquations; use committee; }

fn main() {}
