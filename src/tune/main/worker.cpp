#include "tune/trials.hpp"

int main() { sennit::tune::Trials().serve(); }
