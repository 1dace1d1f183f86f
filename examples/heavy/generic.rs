// Standard collections and sorting, for many types.
use std::collections::BTreeMap;

fn describe<const N: usize>(mut items: Vec<[u8; N]>) -> String {
    items.sort();
    let places: BTreeMap<_, _> = items.into_iter().zip(0..).collect();
    format!("{:?}", places)
}

macro_rules! for_each_size {
    ($($tens:literal)*) => {
        pub fn describe_all() -> String {
            [$(
                describe::<{ $tens * 10 + 1 }>(vec![]), describe::<{ $tens * 10 + 2 }>(vec![]),
                describe::<{ $tens * 10 + 3 }>(vec![]), describe::<{ $tens * 10 + 4 }>(vec![]),
                describe::<{ $tens * 10 + 5 }>(vec![]),
            )*].concat()
        }
    };
}

for_each_size!(0 1 2 3 4 5 6 7 8 9);
