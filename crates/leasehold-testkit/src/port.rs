use std::net::{Ipv4Addr, TcpStream, UdpSocket};

/// A loopback TCP port that nothing listens on, and that no other test takes while this lives.
///
/// The claim is a UDP socket of the same number, which the kernel arbitrates between processes and
/// frees when one dies. So the TCP port stays ours while its server is down.
#[derive(Debug)]
pub struct Port {
    number: u16,
    _claim: UdpSocket,
}

impl Port {
    /// Claims a free port.
    pub fn reserve() -> Self {
        // Below the range of outgoing connections, and always five digits, which lets the proxy
        // swap one port for another in place.
        std::iter::repeat_with(|| fastrand::u16(20_000..32_000))
            .take(1000)
            .find_map(|number| {
                let address = (Ipv4Addr::LOCALHOST, number);
                let _claim = UdpSocket::bind(address).ok()?;
                let unused = TcpStream::connect(address).is_err();
                unused.then_some(Self { number, _claim })
            })
            .expect("no free port on 127.0.0.1")
    }

    /// The port's number.
    pub fn number(&self) -> u16 {
        self.number
    }

    /// `redis://127.0.0.1:<port>`.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.number)
    }
}
