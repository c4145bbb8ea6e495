//! A program's routines by name. The executor runs any that is in the table below.

use std::ops::Range;

use crate::{
    program::Program,
    step::{Routine, Step},
    tape::{Tape, Tapes},
};

/// Steps, and the slots of their result.
type Code<'p> = (&'p [Step], Range<usize>);

impl Routine {
    fn code(&self) -> Code<'_> {
        (&self.steps, self.result..self.result + self.len)
    }
}

/// A row of the first kind names one routine, and one of the second kind a routine for each item of a list.
macro_rules! routines {
    (
        |$program:ident| $($single:ident => $code:expr,)*;
        $($listed:ident($item:ident in $list:expr) => $item_code:expr,)*
    ) => {
        /// Names one of a program's routines.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs, reason = "the program's fields describe them")]
        pub enum RoutineId {
            $($single,)*
            $($listed(usize),)*
        }

        /// The rows of the table.
        enum Row {
            $($single,)*
            $($listed,)*
        }

        impl RoutineId {
            /// Its row of the table, and its place among the routines of that row.
            #[inline]
            pub fn position(self) -> (usize, usize) {
                match self {
                    $(Self::$single => (Row::$single as usize, 0),)*
                    $(Self::$listed(at) => (Row::$listed as usize, at),)*
                }
            }
        }

        impl Program {
            /// How many routines each row of the table has.
            pub fn routine_counts(&self) -> Vec<usize> {
                let ($program, mut counts) = (self, vec![1; [$(Row::$single),*].len()]);
                counts.extend([$($list.len()),*]);
                counts
            }

            /// The steps of a routine, and the slots of its result.
            #[inline(always)]
            pub fn routine(&self, id: RoutineId) -> (&[Step], Range<usize>) {
                let $program = self;
                match id {
                    $(RoutineId::$single => $code,)*
                    $(RoutineId::$listed(at) => {
                        let $item = &$list[at];
                        $item_code
                    })*
                }
            }
        }
    };
}

routines! {
    |program|
    Prepare => (&program.prepare, 0..0),
    Rhs => program.rhs.code(),
    Outputs => program.outputs.code(),
    Stop => program.stop.code(),
    Switches => program.switches.code(),
    Linearise => (&program.linearise, 0..0),
    Tangent => program.tangent.code(),
    Objective => program.adjoint.objective.code(),
    Branches => program.branches.code(),
    BranchRates => program.branch_rates.code(),
    ;
    Init(init in program.inits) => init.routine.code(),
    Image(system in program.systems) => system.image.code(),
    Watched(watched in program.watched) => watched.routine.code(),
    Transposed(transposed in program.adjoint.routines) => transposed.routine.code(),
}

impl Tapes {
    /// The tape of a routine, if it is one of those that have one.
    pub fn get(&self, id: RoutineId) -> Option<&Tape> {
        match id {
            RoutineId::Rhs => Some(&self.rhs),
            RoutineId::Outputs => Some(&self.outputs),
            RoutineId::Stop => Some(&self.stop),
            RoutineId::Branches => Some(&self.branches),
            RoutineId::BranchRates => Some(&self.branch_rates),
            RoutineId::Tangent => Some(&self.tangent),
            _ => None,
        }
    }
}
