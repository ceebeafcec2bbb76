fn main() {
    kernwright::build();
}
