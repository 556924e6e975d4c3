mod web {
    pub trait Service {
        fn call(&self, number: u64) -> u64;
    }

    pub struct Server;

    impl Service for Server {
        #[inline(never)]
        fn call(&self, number: u64) -> u64 {
            unsafe { std::ptr::read_volatile(&number) }
        }
    }
}

fn main() {
    use web::Service;
    println!("{}", (0..9).map(|number| web::Server.call(number)).sum::<u64>());
}
