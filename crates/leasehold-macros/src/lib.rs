//! The `#[locked]` attribute. Use it as `leasehold::locked`, where it is documented.

#![forbid(unsafe_code)]

mod expand;
mod name;
mod options;
#[cfg(test)]
mod tests;

use proc_macro::TokenStream;

#[proc_macro_attribute]
pub fn locked(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::locked(options.into(), item.clone().into()).map_or_else(
        // The function stays, so that its callers add no errors of their own.
        |error| TokenStream::from_iter([error.into_compile_error().into(), item]),
        Into::into,
    )
}
