// An npy file, or a zip archive of them.
#include "fuzz/arrays.h"

namespace tessera::fuzz {

void npy(Input input) { read_arrays(input.rest()); }

}  // namespace tessera::fuzz
