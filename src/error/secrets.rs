//! Keeps the passwords and signatures of URLs out of errors.

use std::path::{Path, PathBuf};

/// `path` without the user, the password and the query of any URL in it.
pub(crate) fn without_secrets(path: PathBuf) -> PathBuf {
    if !has_url(&path) {
        return path;
    }
    let text = path.to_string_lossy();
    let (mut shown, mut rest) = (String::new(), &*text);
    while let Some((scheme, address)) = rest.split_once("://") {
        shown.extend([scheme, "://"]);
        let address = without_user(address);
        rest = &address[..start_of_query(scheme, address).unwrap_or(address.len())];
    }
    (shown + rest).into()
}

/// Whether `path` is a URL, or has been joined with one.
pub(crate) fn has_url(path: &Path) -> bool {
    let mut triples = path.as_os_str().as_encoded_bytes().windows(3);
    triples.any(|triple| triple == b"://")
}

fn without_user(address: &str) -> &str {
    let host = address.split(['/', '?']).next().unwrap_or_default();
    let is_port = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let end = match (host.rfind('@'), host.rsplit_once(':')) {
        (Some(at), _) => Some(at),
        // A password may have a slash in it, as AWS's keys do.
        (None, Some((_, after))) if !is_port(after) && !host.ends_with(']') => address.find('@'),
        _ => None,
    };
    end.map_or(address, |at| &address[at + 1..])
}

/// In a pattern, `?` is also a wildcard. There it starts a query only if a name and `=` follow.
fn start_of_query(scheme: &str, address: &str) -> Option<usize> {
    let scheme = scheme.to_ascii_lowercase();
    let is_web = scheme.ends_with("http") || scheme.ends_with("https");
    let mut marks = address.match_indices('?').map(|(at, _)| at);
    marks.find(|&at| {
        let name = address[at..].split('/').next().unwrap_or_default();
        is_web || name.contains('=')
    })
}

#[cfg(test)]
mod tests {
    use super::without_secrets;

    #[test]
    fn only_users_and_queries_are_left_out() {
        for (path, shown) in [
            ("https://me:pass@host:80/a?token", "https://host:80/a"),
            ("https://token@host/a@b", "https://host/a@b"),
            ("s3://KEY:SE/CRET@bucket/a", "s3://bucket/a"),
            ("s3://bucket/a?X-Amz-Signature=1/2", "s3://bucket/a"),
            ("in/http://a:b@host/a.jpg?sig=1", "in/http://host/a.jpg"),
            ("s3://a:b@one/a::s3://c:d@two/b", "s3://one/a::s3://two/b"),
        ] {
            assert_eq!(without_secrets(path.into()).to_str(), Some(shown));
        }
        for path in [
            "s3://bucket/part-?/day=1/*",
            "hf://datasets/owner/name@main/a",
            "http://[::1]/a@b",
            "local/a?b=c",
        ] {
            assert_eq!(without_secrets(path.into()).to_str(), Some(path));
        }
    }
}
