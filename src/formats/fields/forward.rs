//! Macros for the deserializers that wrap another.

/// Implements methods of `Deserializer` by calling those of the field `inner`. With `wrap`, the
/// visitor is wrapped first.
macro_rules! forward_requests {
    ($wrap:expr; $($method:ident($($argument:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(
            self,
            $($argument: $type,)*
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            self.inner.$method($($argument,)* $wrap(visitor))
        }
    )*};
}

/// Implements methods of `Visitor` by calling those of the field `inner`.
macro_rules! forward_visits {
    ($($method:ident($($type:ty)?))*) => {
        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            self.inner.expecting(f)
        }
        $(forward_visits!(@one $method $($type)?);)*
    };
    (@one $method:ident) => {
        #[inline]
        fn $method<E: serde::de::Error>(self) -> Result<Self::Value, E> {
            self.inner.$method()
        }
    };
    (@one $method:ident $type:ty) => {
        #[inline]
        fn $method<E: serde::de::Error>(self, value: $type) -> Result<Self::Value, E> {
            self.inner.$method(value)
        }
    };
}

/// The same, for every value that has no parts.
macro_rules! forward_plain_visits {
    () => {
        forward_visits! {
            visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f32(f32) visit_f64(f64)
            visit_i128(i128) visit_u128(u128) visit_char(char) visit_str(&str) visit_borrowed_str(&'de str) visit_string(String)
            visit_bytes(&[u8]) visit_borrowed_bytes(&'de [u8]) visit_byte_buf(Vec<u8>)
            visit_none() visit_unit()
        }
    };
}
