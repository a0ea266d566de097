fn main() {
    warpsmith_link::build();
}
