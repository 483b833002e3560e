// A core writes each block twice. It fills two objects of `out` a turn, and releases only one.
aie.device(npu1_1col) {
  %shim = aie.tile(0, 0)
  %tile = aie.tile(0, 2)
  aie.objectfifo @in(%shim, {%tile}, 2 : i32) : !aie.objectfifo<memref<16xi32>>
  aie.objectfifo @out(%tile, {%shim}, 2 : i32) : !aie.objectfifo<memref<16xi32>>
  aie.core(%tile) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %for_ever = arith.constant 4294967295 : index
    scf.for %turn = %c0 to %for_ever step %c1 {
      %x = aie.objectfifo.acquire @in(Consume, 1) : memref<16xi32>
      %first, %second = aie.objectfifo.acquire @out(Produce, 2) : memref<16xi32>, memref<16xi32>
      memref.copy %x, %first : memref<16xi32> to memref<16xi32>
      memref.copy %x, %second : memref<16xi32> to memref<16xi32>
      aie.objectfifo.release @in(Consume, 1)
      aie.objectfifo.release @out(Produce, 1)
    }
    aie.end
  }
  aie.runtime_sequence(%in: memref<64xi32>, %out: memref<128xi32>) {
    aiex.npu.dma_memcpy_nd(%in[0, 0, 0, 0][1, 1, 1, 64][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<64xi32>
    aiex.npu.dma_memcpy_nd(%out[0, 0, 0, 0][1, 1, 1, 128][0, 0, 0, 1]) {id = 1 : i64, metadata = @out} : memref<128xi32>
    aiex.npu.dma_wait {symbol = @out}
  }
}
