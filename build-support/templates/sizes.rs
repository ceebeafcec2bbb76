/// A length under checked arithmetic: `None` after an overflow, a negative operand or a division by zero.
#[derive(Clone, Copy)]
pub struct Size(pub Option<usize>);

/// The same, for what may be negative.
#[derive(Clone, Copy)]
pub struct Signed(pub Option<i64>);

macro_rules! checked_arithmetic {
    ($name:ident, $integer:ident) => {
        checked_arithmetic! { $name:
            Add add $integer::checked_add,
            Sub sub $integer::checked_sub,
            Mul mul $integer::checked_mul,
            Div div $integer::checked_div,
            Rem rem $integer::checked_rem,
            Shl shl |value: $integer, bits| value.checked_mul((2 as $integer).checked_pow(shift(bits)?)?),
            Shr shr |value: $integer, bits| value.checked_shr(shift(bits)?),
        }

        impl $name {
            #[inline(always)]
            fn with(self, other: $name, operation: impl Fn($integer, $integer) -> Option<$integer>) -> $name {
                match (self.0, other.0) {
                    (Some(left), Some(right)) => $name(operation(left, right)),
                    _ => $name(None),
                }
            }

            #[inline(always)]
            pub fn min(self, other: $name) -> $name {
                self.with(other, |left, right| Some(left.min(right)))
            }

            #[inline(always)]
            pub fn max(self, other: $name) -> $name {
                self.with(other, |left, right| Some(left.max(right)))
            }

            /// The divisor is positive.
            #[inline(always)]
            pub fn div_ceil(self, divisor: $name) -> $name {
                self.with(divisor, |value, by| if by > 0 { Some(value / by + $integer::from(value % by > 0)) } else { None })
            }

            #[inline(always)]
            pub fn next_multiple_of(self, step: $name) -> $name {
                self.div_ceil(step) * step
            }

            /// Whether both are numbers and `comparison` holds of them.
            #[inline(always)]
            pub fn is(self, comparison: impl Fn(&$integer, &$integer) -> bool, other: $name) -> bool {
                matches!((self.0, other.0), (Some(left), Some(right)) if comparison(&left, &right))
            }
        }
    };
    ($name:ident: $($operator:ident $method:ident $checked:expr,)*) => {$(
        impl ::core::ops::$operator for $name {
            type Output = $name;
            #[inline(always)]
            fn $method(self, other: $name) -> $name {
                self.with(other, $checked)
            }
        }
    )*};
}
checked_arithmetic!(Size, usize);
checked_arithmetic!(Signed, i64);

#[inline(always)]
fn shift(bits: impl core::convert::TryInto<u32>) -> Option<u32> {
    bits.try_into().ok()
}

impl Size {
    #[inline(always)]
    pub fn of(value: impl core::convert::TryInto<usize>) -> Size {
        Size(value.try_into().ok())
    }

    #[inline(always)]
    pub fn signed(value: impl core::convert::TryInto<i64>) -> Signed {
        Signed(value.try_into().ok())
    }

    #[inline(always)]
    pub fn to_signed(self) -> Signed {
        self.0.map_or(Signed(None), Size::signed)
    }

    /// The elements from the start of a matrix's lowest row to the end of its highest.
    #[inline(always)]
    pub fn strided(rows: Size, columns: Size, stride: Size) -> Size {
        match (rows.0, columns.0) {
            (Some(0), Some(_)) | (Some(_), Some(0)) => Size(Some(0)),
            _ => (rows - Size(Some(1))) * stride + columns,
        }
    }

    /// The elements before a matrix's first row, which is its highest if the stride is negative. It is 0 for sizes
    /// whose length has no value, and which therefore fail their check.
    #[inline(always)]
    pub fn first_row(rows: Size, columns: Size, stride: Signed) -> usize {
        match (stride.0, (Size::strided(rows, columns, stride.abs()) - columns).0) {
            (Some(stride), Some(before)) if stride < 0 => before,
            _ => 0,
        }
    }
}

impl Signed {
    #[inline(always)]
    pub fn size(self) -> Size {
        self.0.map_or(Size(None), Size::of)
    }

    #[inline(always)]
    pub fn negated(self) -> Signed {
        Signed(Some(0)) - self
    }

    #[inline(always)]
    pub fn abs(self) -> Size {
        self.max(self.negated()).size()
    }
}

/// The element `count` places on, unless the slice is left out.
#[inline(always)]
pub fn skip<T>(start: *mut T, count: usize) -> *mut T {
    if start.is_null() { start } else { start.wrapping_add(count) }
}
