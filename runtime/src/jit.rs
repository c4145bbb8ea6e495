//! The Cranelift back end: each block becomes a function of the workspace.

#![allow(unsafe_code, reason = "generated machine code is called through a raw pointer")]

use std::sync::Mutex;

use cranelift_codegen::ir::{
    AbiParam, InstBuilder, MemFlagsData, SigRef, StackSlot, StackSlotData, StackSlotKind, Type, Value,
    condcodes::FloatCC, types::F64,
};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use itertools::Itertools;
use macrodyn_core::{Block, Compiled, Scalar};
use macrodyn_program::Function;
use macrodyn_solver::{Blocks, System};

use crate::error::Error;

struct MachineCode {
    entries: Vec<unsafe extern "C" fn(*mut f64)>,
    /// The length of the workspace that the code was made for.
    workspace: usize,
    /// What the code passes to [`call`], by address.
    _functions: Box<[Function]>,
    /// Owns the code. The lock is only there to make it `Sync`.
    module: Mutex<Option<JITModule>>,
}

impl Blocks for MachineCode {
    fn run(&self, block: usize, workspace: &mut [f64]) {
        assert!(workspace.len() >= self.workspace);
        // SAFETY: `translate` checked every slot against `self.workspace`, and `self` keeps the code alive.
        unsafe { self.entries[block](workspace.as_mut_ptr()) }
    }
}

impl Drop for MachineCode {
    fn drop(&mut self) {
        if let Some(module) = self.module.get_mut().ok().and_then(Option::take) {
            // SAFETY: the code is reached only through `self.entries`.
            unsafe { module.free_memory() }
        }
    }
}

extern "C" fn call(function: &Function, arguments: &[f64; Function::ARGUMENTS]) -> f64 {
    function.apply(arguments)
}

/// The program with its blocks in machine code.
pub fn system(compiled: Compiled) -> Result<System, Error> {
    let code = blocks(&compiled)?;
    Ok(System::new(compiled.program, code).with_jumps(compiled.jumps.map(|own| system(*own)).transpose()?))
}

pub fn blocks(compiled: &Compiled) -> Result<impl Blocks + use<>, Error> {
    compile(compiled).map_err(|cause| Error::Jit(cause.to_string()))
}

fn compile(compiled: &Compiled) -> Result<MachineCode, Box<dyn std::error::Error>> {
    let scalars = compiled.blocks.iter().flat_map(|block| &block.values);
    let functions: Box<[Function]> = scalars
        .filter_map(|(scalar, _)| if let Scalar::Call(function, _) = scalar { Some(*function) } else { None })
        .unique()
        .collect();
    let mut module = JITModule::new(JITBuilder::with_flags(&[("enable_verifier", "false")], default_libcall_names())?);
    let (mut context, mut builder_context) = (module.make_context(), FunctionBuilderContext::new());
    let pointer = module.target_config().pointer_type();
    let mut ids = Vec::new();
    for block in &compiled.blocks {
        context.func.signature.params.push(AbiParam::new(pointer));
        let mut signature = module.make_signature();
        signature.params.extend([pointer, pointer].map(AbiParam::new));
        signature.returns.push(AbiParam::new(F64));

        let mut builder = FunctionBuilder::new(&mut context.func, &mut builder_context);
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        builder.seal_block(entry);
        let (base, signature) = (builder.block_params(entry)[0], builder.import_signature(signature));
        Translation {
            builder: &mut builder,
            base,
            signature,
            arguments: None,
            functions: &functions,
            workspace: compiled.program.workspace,
        }
        .block(block);
        builder.finalize(module.target_config());

        let id = module.declare_anonymous_function(&context.func.signature)?;
        module.define_function(id, &mut context)?;
        module.clear_context(&mut context);
        ids.push(id);
    }
    module.finalize_definitions()?;
    // SAFETY: each function was given this signature, in the platform's C convention.
    let entry = |id| unsafe {
        std::mem::transmute::<*const u8, unsafe extern "C" fn(*mut f64)>(module.get_finalized_function(id))
    };
    let entries = ids.into_iter().map(entry).collect();
    Ok(MachineCode {
        entries,
        workspace: compiled.program.workspace,
        _functions: functions,
        module: Mutex::new(Some(module)),
    })
}

struct Translation<'b, 'f> {
    builder: &'b mut FunctionBuilder<'f>,
    base: Value,
    /// That of [`call`].
    signature: SigRef,
    /// Where its arguments are put, once there has been a call.
    arguments: Option<StackSlot>,
    functions: &'b [Function],
    workspace: usize,
}

impl Translation<'_, '_> {
    fn offset(&self, slot: usize) -> i32 {
        assert!(slot < self.workspace, "the machine code has no bounds checks");
        i32::try_from(slot * size_of::<f64>()).expect("the workspace has a limit")
    }

    /// Made anew for each use, a load becomes an operand in memory, and holds no register.
    fn leaf(&mut self, scalar: &Scalar<usize>) -> Value {
        match *scalar {
            Scalar::Number(bits) => self.builder.ins().f64const(f64::from_bits(bits)),
            Scalar::Load(slot) => {
                let offset = self.offset(slot);
                self.builder.ins().load(F64, MemFlagsData::trusted(), self.base, offset)
            }
            _ => unreachable!("all others have been computed"),
        }
    }

    fn block(&mut self, block: &Block) {
        // Storing a value as soon as it is made frees its register.
        let stores = block.stores.iter().map(|&(slot, value)| (value, slot)).into_group_map();
        let mut values: Vec<Option<Value>> = Vec::new();
        for (position, (scalar, _)) in block.values.iter().enumerate() {
            let operands = scalar.operands().into_iter();
            let operands =
                operands.map(|own| values[own].unwrap_or_else(|| self.leaf(&block.values[own].0))).collect_vec();
            let value = match (scalar, &operands[..]) {
                (Scalar::Negate(_), &[only]) => Some(self.builder.ins().fneg(only)),
                (Scalar::Add(..), &[left, right]) => Some(self.builder.ins().fadd(left, right)),
                (Scalar::Subtract(..), &[left, right]) => Some(self.builder.ins().fsub(left, right)),
                (Scalar::Multiply(..), &[left, right]) => Some(self.builder.ins().fmul(left, right)),
                (&Scalar::Call(function, _), arguments) => Some(self.function(function, arguments)),
                _ => None,
            };
            if let Some(slots) = stores.get(&position) {
                let value = value.unwrap_or_else(|| self.leaf(scalar));
                for offset in slots.iter().map(|&slot| self.offset(slot)).collect_vec() {
                    self.builder.ins().store(MemFlagsData::trusted(), value, self.base, offset);
                }
            }
            values.push(value);
        }
        self.builder.ins().return_(&[]);
    }

    fn function(&mut self, function: Function, arguments: &[Value]) -> Value {
        let builder = &mut *self.builder;
        match (function, arguments) {
            (Function::Sqrt, &[x]) => builder.ins().sqrt(x),
            (Function::Divide, &[x, y]) => builder.ins().fdiv(x, y),
            (Function::InverseSqrt, &[x]) => {
                let (one, root) = (builder.ins().f64const(1.0), builder.ins().sqrt(x));
                builder.ins().fdiv(one, root)
            }
            (Function::Select, &[condition, then, otherwise]) => {
                let (one, otherwise) = (builder.ins().f64const(1.0), builder.ins().fadd(otherwise, condition));
                let holds = builder.ins().fcmp(FloatCC::Equal, condition, one);
                builder.ins().select(holds, then, otherwise)
            }
            (Function::Less | Function::LessOrEqual | Function::Equal, &[x, y]) => {
                let relation = match function {
                    Function::Less => FloatCC::LessThan,
                    Function::Equal => FloatCC::Equal,
                    _ => FloatCC::LessThanOrEqual,
                };
                let [holds, has_nan] = [relation, FloatCC::Unordered].map(|own| builder.ins().fcmp(own, x, y));
                let [one, zero, nan] = [1.0, 0.0, f64::NAN].map(|number| builder.ins().f64const(number));
                let otherwise = builder.ins().select(has_nan, nan, zero);
                builder.ins().select(holds, one, otherwise)
            }
            (Function::Abs, &[x]) => builder.ins().fabs(x),
            (Function::Times, &[x, y]) => {
                let (zero, product) = (builder.ins().f64const(0.0), builder.ins().fmul(x, y));
                let is_zero = builder.ins().fcmp(FloatCC::Equal, x, zero);
                builder.ins().select(is_zero, zero, product)
            }
            (Function::NotNegative, &[x]) => {
                let zero = builder.ins().f64const(0.0);
                let is_below = builder.ins().fcmp(FloatCC::LessThanOrEqual, x, zero);
                builder.ins().select(is_below, zero, x)
            }
            _ => {
                let pointer = builder.func.dfg.value_type(self.base);
                let argument = self.functions.iter().find(|known| **known == function).expect("all were listed");
                let [callee, argument] = [call as *const (), std::ptr::from_ref(argument).cast()]
                    .map(|address| builder.ins().iconst(pointer, address as i64));
                let slot = *self.arguments.get_or_insert_with(|| {
                    let bytes = size_of::<[f64; Function::ARGUMENTS]>() as u32;
                    let slot =
                        builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, 3));
                    // The callee gets a reference to all of it.
                    let zeros = [builder.ins().f64const(0.0); Function::ARGUMENTS];
                    fill(builder, slot, pointer, &zeros);
                    slot
                });
                let address = fill(builder, slot, pointer, arguments);
                let instruction = builder.ins().call_indirect(self.signature, callee, &[argument, address]);
                builder.inst_results(instruction)[0]
            }
        }
    }
}

/// Stores some arguments at the start of a slot, and gives its address.
fn fill(builder: &mut FunctionBuilder, slot: StackSlot, pointer: Type, arguments: &[Value]) -> Value {
    assert!(arguments.len() <= Function::ARGUMENTS, "the machine code has no bounds checks");
    let address = builder.ins().stack_addr(pointer, slot, 0);
    for (offset, &argument) in (0_usize..).step_by(size_of::<f64>()).zip(arguments) {
        builder.ins().store(MemFlagsData::trusted(), argument, address, offset as i32);
    }
    address
}

#[cfg(test)]
mod tests {
    use macrodyn_program::Program;

    use super::*;

    #[test]
    fn functions_in_machine_code_are_their_definitions() {
        use Function::{Abs, Equal, InverseSqrt, Less, LessOrEqual, NotNegative, Select, Times};
        let functions = [
            (Abs, 1),
            (NotNegative, 1),
            (InverseSqrt, 1),
            (Times, 2),
            (Less, 2),
            (LessOrEqual, 2),
            (Equal, 2),
            (Select, 3),
        ];
        let numbers = [0.0, -0.0, 1.0, -2.5, f64::INFINITY, f64::NAN];
        for (function, count) in functions {
            let values = (0..3).map(Scalar::Load).chain([Scalar::Call(function, (0..count).collect())]);
            let block = Block { values: values.map(|own| (own, None)).collect(), stores: vec![(3, 3)] };
            let compiled =
                Compiled { program: Program { workspace: 4, ..Program::default() }, blocks: vec![block], jumps: None };
            let code = blocks(&compiled).unwrap();
            for (x, y, z) in itertools::iproduct!(numbers, numbers, numbers) {
                let (mut workspace, expected) = ([x, y, z, 7.0], function.apply(&[x, y, z][..count]));
                code.run(0, &mut workspace);
                let is_same =
                    workspace[3].to_bits() == expected.to_bits() || workspace[3].is_nan() && expected.is_nan();
                assert!(is_same, "{function:?} of {x}, {y} and {z} is {}, and not {expected}", workspace[3]);
            }
        }
    }
}
