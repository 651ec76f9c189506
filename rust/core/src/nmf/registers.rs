//! The SIMD registers of either float type, so that the sweeps are written once.

use pulp::Simd;

use crate::linalg::matrix::Real;

type Register<S, T> = <T as Packed>::Register<S>;

/// float32 or float64, with the few operations that a sweep needs on their registers.
pub trait Packed: Real {
    type Register<S: Simd>: Copy;

    /// The whole registers of `values`.
    fn registers<S: Simd>(values: &[Self]) -> &[Register<S, Self>];
    fn registers_mut<S: Simd>(values: &mut [Self]) -> &mut [Register<S, Self>];

    /// `left − right`.
    fn difference<S: Simd>(
        simd: S,
        left: Register<S, Self>,
        right: Register<S, Self>,
    ) -> Register<S, Self>;

    /// `base + factor * values`, in one instruction where there is one.
    fn scaled_sum<S: Simd>(
        simd: S,
        base: Register<S, Self>,
        factor: Self,
        values: Register<S, Self>,
    ) -> Register<S, Self>;

    /// `max(0, base + length * direction)`.
    fn feasible_step<S: Simd>(
        simd: S,
        base: Register<S, Self>,
        length: Self,
        direction: Register<S, Self>,
    ) -> Register<S, Self>;
}

macro_rules! impl_packed {
    (
        $float:ty: $register:ident, $view:ident, $view_mut:ident,
        $splat:ident, $add:ident, $sub:ident, $mul:ident, $mul_add:ident, $max:ident
    ) => {
        impl Packed for $float {
            type Register<S: Simd> = S::$register;

            #[inline(always)]
            fn registers<S: Simd>(values: &[Self]) -> &[S::$register] {
                S::$view(values).0
            }

            #[inline(always)]
            fn registers_mut<S: Simd>(values: &mut [Self]) -> &mut [S::$register] {
                S::$view_mut(values).0
            }

            #[inline(always)]
            fn difference<S: Simd>(
                simd: S,
                left: S::$register,
                right: S::$register,
            ) -> S::$register {
                simd.$sub(left, right)
            }

            #[inline(always)]
            fn scaled_sum<S: Simd>(
                simd: S,
                base: S::$register,
                factor: Self,
                values: S::$register,
            ) -> S::$register {
                simd.$mul_add(simd.$splat(factor), values, base)
            }

            #[inline(always)]
            fn feasible_step<S: Simd>(
                simd: S,
                base: S::$register,
                length: Self,
                direction: S::$register,
            ) -> S::$register {
                let step = simd.$mul(simd.$splat(length), direction);
                simd.$max(simd.$add(base, step), simd.$splat(0.0))
            }
        }
    };
}

impl_packed!(
    f32: f32s, as_simd_f32s, as_mut_simd_f32s,
    splat_f32s, add_f32s, sub_f32s, mul_f32s, mul_add_e_f32s, max_f32s
);
impl_packed!(
    f64: f64s, as_simd_f64s, as_mut_simd_f64s,
    splat_f64s, add_f64s, sub_f64s, mul_f64s, mul_add_e_f64s, max_f64s
);
