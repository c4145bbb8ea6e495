//! The random numbers of starting values and of examples.

use macrodyn_program::Distribution;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

/// FNV-1a, which unlike the standard library's hash is the same in every release.
fn stable_hash(bytes: impl IntoIterator<Item = u8>) -> u64 {
    bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}

/// A number that depends on these arguments alone, so that two models start alike.
pub fn draw(distribution: Distribution, seed: u64, tensor: &str, ordinal: usize, component: &[usize]) -> f64 {
    let component = stable_hash(component.iter().flat_map(|&index| (index as u64).to_le_bytes()));
    let key = [seed, stable_hash(tensor.bytes()), ordinal as u64, component].map(u64::to_le_bytes);
    let mut generator = ChaCha8Rng::from_seed(key.as_flattened().try_into().expect("four words are 32 bytes"));
    match distribution {
        Distribution::Uniform => generator.random(),
        Distribution::Normal => generator.sample(StandardNormal),
    }
}

/// One of the independent streams that a seed has for a purpose.
pub fn stream(seed: u64, purpose: &str, number: usize) -> Xoshiro256PlusPlus {
    let key = [seed, stable_hash(purpose.bytes()), number as u64, 0].map(u64::to_le_bytes);
    Xoshiro256PlusPlus::from_rng(&mut ChaCha8Rng::from_seed(
        key.as_flattened().try_into().expect("four words are 32 bytes"),
    ))
}
